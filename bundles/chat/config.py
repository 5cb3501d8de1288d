"""The config of `chat/frontend`."""

from pathlib import Path

import attrs


@attrs.frozen(kw_only=True)
class Config:
    history_file: Path | None = None
    show_reasoning: bool
    result_lines: int
    replay_turns: int
