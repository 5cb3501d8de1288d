"""The service `frontend`, which the host calls after boot, and the host's own `inspector`."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

__all__ = ["Frontend", "Inspector", "Restartable"]


class Frontend(Protocol):
    async def run(self, arguments: Sequence[str]) -> int:
        """Serve the user, and return the exit status. SIGINT and SIGTERM cancel this.

        `arguments` are what `tackroom run` did not use itself, `--resume ID` among them.
        """


@runtime_checkable
class Restartable(Protocol):
    """A front end that `run --watch` may stop between turns, and start again after a reload."""

    def handover(self) -> Sequence[str]:
        """The arguments with which its successor carries on."""


class Inspector(Protocol):
    """The compiler's reports on the running manifest. Require it as `optional`."""

    def why(self, row: str, field: str | None = None) -> str:
        """The plain text of `tackroom why`. Raises `TackroomError` for an unknown row or field."""

    def audit_page(self) -> str:
        """The self-contained HTML of `tackroom audit`. The fragment `#row=ID` opens a row."""

    def audit_page_of(self, manifest: str) -> str:
        """The same page of another lock, from the text that `Store.manifest` gives."""
