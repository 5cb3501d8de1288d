"""Runs uv or npm."""

import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tackroom.runtime.errors import TackroomError

from ...reading.credentials import public_url
from ..options import Listener

_MOST_LINES = 20


class Context(NamedTuple):
    """`folder` is where an installer runs, and so where it finds a project's own settings."""

    folder: Path
    offline: bool
    listener: Listener


class InstallerError(TackroomError):
    """Its message is what the installer said."""

    def __init__(self, said: str) -> None:
        super().__init__("FETCH_FAILED", said)


def run_installer(
    command: Sequence[str | Path], folder: Path, environment: Mapping[str, str] | None = None
) -> None:
    done = subprocess.run(
        command,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        said = re.sub(r"\w+://[^\s`'\")]+", lambda url: public_url(url[0]), done.stderr)
        lines = [line.strip() for line in said.splitlines() if line.strip()]
        raise InstallerError("\n".join(lines[:_MOST_LINES]))
