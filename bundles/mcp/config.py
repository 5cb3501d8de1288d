"""The keys that every kind of server has."""

import attrs


@attrs.frozen(kw_only=True)
class ToolFilter:
    allow: tuple[str, ...] = ("*",)
    deny: tuple[str, ...] = ()


@attrs.frozen(kw_only=True)
class Patience:
    startup_seconds: float
    timeout_seconds: float
    reconnect_seconds: float
    max_reconnect_seconds: float
    max_reconnects: int


@attrs.frozen(kw_only=True)
class ServerConfig(Patience):
    fail_on_startup_error: bool
    tools: ToolFilter
    server: str | None = None

    @property
    def must_start(self) -> bool:
        return self.fail_on_startup_error
