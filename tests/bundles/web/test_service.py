"""The web front end with a token and names of its own, as a cluster would run it."""

import signal

import httpx
import pytest

from tackroom.runtime import TackroomError

TOKEN = "0123456789abcdef0123"


@pytest.fixture(autouse=True)
def web_profile(project):
    project.profile("base", "web")


def test_a_configured_token_and_name_are_admitted_and_the_token_is_never_printed(project, tmp_path):
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    config = f"{{token: !file {tmp_path}/token, allowed_hosts: [Agent.test, 'other.test:81']}}"
    project.patch(f"- {{id: web, merge: {config}}}")

    with project.start() as process:
        try:
            address = process.stdout.readline().strip()
            assert address, process.stderr.read()

            def status(path, token=TOKEN, **headers):
                headers["authorization"] = f"Bearer {token}"
                return httpx.get(address + path, headers=headers).status_code

            assert status("api/about") == 200
            assert status("api/about", host="agent.test", origin="https://agent.test") == 200
            assert status("api/about", host="agent.test:8080") == 200
            assert status("api/about", host="other.test:81") == 200
            assert status("api/about", "wrong", host="agent.test") == 401
            assert status("api/about", host="other.test:82") == 403
            assert status("api/about", host="agent.test", origin="https://other.test") == 403
            assert status("healthz", "wrong", host="10.1.2.3:8080") == 200
        finally:
            process.send_signal(signal.SIGTERM)
        assert TOKEN not in address + "".join(process.communicate())


def test_a_host_beyond_loopback_without_a_token_does_not_compile(project):
    project.patch("- {id: web, merge: {host: 0.0.0.0}}")

    [found] = project.compile().diagnostics

    assert found.code == "INVALID_CONFIG"
    assert "token" in found.message


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("config", "value", "said"),
    [("{host: !env VALUE}", "0.0.0.0", "token"), ("{token: !env VALUE}", "short", "at least 16")],
)
async def test_nor_does_a_reference_get_round_that(project, monkeypatch, config, value, said):
    monkeypatch.setenv("VALUE", value)
    project.patch(f"- {{id: web, merge: {config}}}")

    with pytest.raises(TackroomError, match=said):
        async with project.boot():
            pass


def test_a_token_that_is_written_out_cannot_be_locked(project):
    project.patch(f"- {{id: web, merge: {{token: {TOKEN}}}}}")

    assert "LITERAL_CREDENTIAL" in project.cli("lock", status=1).stderr
