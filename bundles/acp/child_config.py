"""The config of `acp/subagent`."""

import attrs


@attrs.frozen(kw_only=True)
class Config:
    command: tuple[str, ...]
    env: dict[str, str]
    approve: bool
    startup_seconds: float
