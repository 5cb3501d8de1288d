"""A user's OAuth login to one server. The SDK runs the flow, and keeps and renews the tokens."""

import sqlite3
from collections.abc import Callable

import attrs
import httpx2
from mcp.client.oauth import (
    FileOAuthStore,
    OAuthApp,
    OAuthError,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    UserAuth,
    authorize_in_browser,
)

from tackroom.runtime import Scope, TackroomError

FOLDER = "logins/mcp"  # In the home.


@attrs.frozen(kw_only=True)
class OAuthConfig:
    scopes: tuple[str, ...] | None = None
    issuer: str | None = None
    client_id: str | None = None
    client_secret: str | None = None
    redirect_uri: str | None = None


class OAuthAccount:
    """Tokens are kept under the server's URL, and are sent to no other."""

    def __init__(
        self, url: str, config: OAuthConfig, scope: Scope, client: Callable[[], httpx2.AsyncClient]
    ) -> None:
        self._url, self._scope, self._client = url, scope, client
        self._folder = scope.home / FOLDER
        try:
            self._settings = _settings(config)
        except ValueError as error:
            raise TackroomError("INVALID_CONFIG", f"its `oauth` is wrong: {error}") from None

    async def stored(self) -> UserAuth | None:
        """What authorizes requests, if the user has logged in. It never opens a browser."""
        if not self._folder.exists():
            return None
        auth = self._auth(interactive=False)
        try:
            return auth if (await auth.status()).state != "not_authorized" else None
        except OAuthError:  # Most servers need no login, and `log_in` explains a damaged store.
            return None

    async def log_in(self) -> None:
        try:
            await self._auth(interactive=True).authorize()
        except OAuthError as error:
            raise self._failure("logging in to", error) from None

    async def log_out(self) -> bool:
        if not (auth := await self.stored()):
            return False
        try:
            await auth.delete_tokens()
        except OAuthError as error:
            raise self._failure("logging out of", error) from None
        return True

    def _auth(self, *, interactive: bool) -> UserAuth:
        app = OAuthApp(
            "tackroom",
            store=FileOAuthStore(self._folder, encryption_key=None),
            authorization_handler=authorize_in_browser if interactive else None,
            server_settings={self._url: self._settings},
            http_client_factory=self._client,
        )
        return app.auth(self._url, user_id="local")

    def _failure(self, doing: str, error: OAuthError) -> TackroomError:
        row, hint = self._scope.row.id, None
        if isinstance(error, PreRegistrationRequiredError):
            why = f"{error.issuer} does not register clients on request"
            hint = f"register one there, and give its issuer and client_id in {row}.config.oauth"
        elif isinstance(error.__cause__, (OSError, sqlite3.Error)):
            why = f"{error}: {error.__cause__}"
            hint = f"mend or remove {self._folder}"
        else:
            why = str(error)
            if error.reason != "access_denied":
                hint = f"check {row}.config.url; a server without OAuth takes a bearer_token"
        return TackroomError("LOGIN_FAILED", f"{doing} {row!r} failed: {why}", hint)


def _settings(config: OAuthConfig) -> ServerSettings:
    client = None
    if config.issuer and config.client_id:
        client = RegisteredClient(
            issuer=config.issuer, client_id=config.client_id, client_secret=config.client_secret
        )
    return ServerSettings(
        client=client,
        issuer=None if client else config.issuer,
        scopes=config.scopes,
        redirect_uri=config.redirect_uri,
        # With one issuer, no other's answer can be mistaken for its own.
        allow_fixed_redirect_uri=config.issuer is not None,
    )
