"""The keys that every kind of server has."""

import attrs


@attrs.frozen(kw_only=True)
class ToolFilter:
    allow: tuple[str, ...] = ("*",)
    deny: tuple[str, ...] = ()


@attrs.frozen(kw_only=True)
class ServerConfig:
    startup_seconds: float
    timeout_seconds: float
    reconnect_seconds: float
    max_reconnect_seconds: float
    max_reconnects: int
    fail_on_startup_error: bool = False
    tools: ToolFilter = attrs.Factory(ToolFilter)
    server: str | None = None
