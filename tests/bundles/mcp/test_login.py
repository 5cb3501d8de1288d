"""`tackroom login`, against the SDK's own authorization server on loopback."""

import os
import re
import secrets
import stat
import subprocess
import time
from pathlib import Path

import httpx
import pytest
from mcp.server.auth import provider
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken

from support import TACKROOM, call


class Authority:
    """Grants every request without a page, or declines every one."""

    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.declines, self.scopes = False, None

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        if self.declines:
            raise provider.AuthorizeError("access_denied")
        code, self.scopes = secrets.token_hex(), params.scopes or []
        asked = params.model_dump(exclude={"state", "scopes"})
        self.codes[code] = provider.AuthorizationCode(
            code=code, client_id=client.client_id, scopes=[], expires_at=time.time() + 99, **asked
        )
        back = str(params.redirect_uri)
        return provider.construct_redirect_uri(back, code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.codes.pop(code, None)

    async def exchange_authorization_code(self, client, *_):
        access, refresh = secrets.token_hex(), secrets.token_hex()
        owner = {"client_id": client.client_id, "scopes": self.scopes}
        self.access = {access: provider.AccessToken(token=access, **owner)}
        self.refresh = {refresh: provider.RefreshToken(token=refresh, **owner)}
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    exchange_refresh_token = exchange_authorization_code

    async def load_refresh_token(self, client, token):
        return self.refresh.get(token)

    async def load_access_token(self, token):
        return self.access.get(token)

    verify_token = load_access_token

    async def revoke_token(self, token):
        self.access, self.refresh = {}, {}


def protect(host, *, registers=True):
    authority = Authority()
    settings = AuthSettings(
        issuer_url=host.url.removesuffix("/mcp"),
        resource_server_url=host.url,
        validate_token_resource=False,
        client_registration_options=ClientRegistrationOptions(enabled=registers),
        revocation_options=RevocationOptions(enabled=True),
    )
    host.start(auth=settings, auth_server_provider=authority, token_verifier=authority)
    return authority


def log_in(project):
    """Run the command, follow the address that it prints, and give its status and last words."""
    command = [TACKROOM, "login", "-p", project.root, "notes"]
    env = os.environ | project.env | {"BROWSER": "true"}
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = process.stderr.readline()
            if address := re.search(r"http://127\.0\.0\.1\S+/authorize\S+", said):
                httpx.get(address[0], follow_redirects=True)
                said = ""
            said += process.stderr.read()
            return process.wait(), said
        finally:
            process.kill()


async def test_a_login_is_kept_privately_renewed_in_silence_and_forgotten(
    project, user, host, caplog
):
    authority = protect(host)
    user.configure("http", url=host.url)
    async with user.session():
        await user.turn()
        assert user.tools == [] and "run `tackroom login -p PROFILE notes`" in caplog.text

    user.configure("http", url=host.url, fail_on_startup_error=True)
    assert log_in(project) == (0, "Logged in to notes\n")
    [first] = authority.access
    async with user.session():
        assert await user.turn(call("mcp__notes__echo", text=first)) == [(None, "[redacted]")]
        authority.access = {}
        assert await user.turn(call("mcp__notes__echo", text="again")) == [(None, "again")]
        [second] = authority.access
        assert project.cli("logout", "-p", ".", "notes").stderr == "Logged out of notes\n"
        [(code, said)] = await user.turn(call("mcp__notes__echo"))

    assert code == "MCP_LOGIN_NEEDED" and "tackroom login" in said
    assert second != first and not authority.access
    [kept] = Path(os.environ["TACKROOM_HOME"]).glob("logins/mcp/*")
    assert [stat.S_IMODE(path.stat().st_mode) for path in (kept.parent, kept)] == [0o700, 0o600]


def test_a_server_that_registers_no_clients_takes_one_from_the_row(project, user, host):
    authority = protect(host, registers=False)
    user.configure("http", url=host.url)
    status, said = log_in(project)
    assert status == 1 and "client_id in notes.config.oauth" in said

    class AnyPort(OAuthClientInformationFull):
        def validate_redirect_uri(self, redirect_uri):
            return redirect_uri

    public = {"client_id": "ours", "token_endpoint_auth_method": "none", "scope": "read write"}
    authority.clients["ours"] = AnyPort(**public, redirect_uris=["http://127.0.0.1/"])
    oauth = {"issuer": host.url.removesuffix("/mcp"), "client_id": "ours", "scopes": ["read"]}
    user.configure("http", url=host.url, oauth=oauth)

    assert log_in(project) == (0, "Logged in to notes\n")
    assert authority.scopes == ["read"]


def test_a_declined_login_says_so(project, user, host):
    protect(host).declines = True
    user.configure("http", url=host.url)

    status, said = log_in(project)

    assert status == 1 and "logging in to 'notes' failed" in said and "access_denied" in said


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["notes"], "name the profile, as with `-p .`"),
        (["-p", ".", "nots"], "did you mean 'notes'?"),
        (["-p", ".", "model"], "the row 'model' has nothing to log in to"),
        (["-p", ".", "notes"], "remove bearer_token"),
    ],
)
def test_a_login_that_cannot_be_is_explained_before_any_request(
    project, user, host, arguments, said
):
    user.configure("http", url=host.url, bearer_token="open-sesame")

    assert said in project.cli("login", *arguments, status=1).stderr
    assert host.headers == []
