"""The service `sandbox`: what a session may touch, and how child processes start and end."""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import NamedTuple, Protocol, runtime_checkable

from ..kernel.scope import Hook
from ..session import Session
from ..values import JsonObject, freeze
from .agents import Agent
from .approval import Mode
from .tools import Call

__all__ = [
    "ESCALATION",
    "HIDDEN_PATHS",
    "Enforcement",
    "Exit",
    "Process",
    "Protecting",
    "Sandbox",
    "hidden_paths",
]

# The parameters that a tool adds to its own, if it calls `Sandbox.grant`.
ESCALATION: JsonObject = freeze(
    {
        "sandbox_permissions": {
            "type": "string",
            "enum": ["workspace-write", "danger-full-access"],
            "description": "Only after a sandbox denial: ask for a wider mode for this one call.",
        },
        "justification": {
            "type": "string",
            "description": "With sandbox_permissions: one sentence that tells the user why.",
        },
    }
)


class Enforcement(NamedTuple):
    """What confines processes here. It is partial if `gaps` names anything."""

    runner: str
    gaps: tuple[str, ...] = ()


class Exit(NamedTuple):
    """An exit code, or the name of the signal that ended the process."""

    code: int | None
    signal: str | None = None


class Process(Protocol):
    """A command, and all that it starts. When the command exits, the rest is ended too.

    Read its output inside the `async with` that started it.
    """

    stdin: asyncio.StreamWriter
    stdout: asyncio.StreamReader
    stderr: asyncio.StreamReader

    async def wait(self) -> Exit:
        """Return once the command and its descendants are gone. Cancelling this ends nothing."""

    async def stop(self) -> Exit:
        """Send them TERM, and KILL 3 seconds later, then `wait`."""


class Sandbox(Protocol):
    """Wherever `mode` is optional, the default is the session's own."""

    async def grant(self, call: Call) -> Mode:
        """The mode for one call: the session's, or a wider one that it asks for by `ESCALATION`.

        A wider mode needs approval. Without it, this raises. Call it before any effect.
        """

    def writable(self, session: Session, path: Path, mode: Mode | None = None) -> Path:
        """Resolve a path from the session's `cwd`, or raise `FS_SANDBOX_DENIED`.

        Call it just before writing, and write to the path that it returns.
        """

    async def enforcement(self) -> Enforcement:
        """Find the runner, or raise `SANDBOX_UNAVAILABLE`."""

    def environment(self) -> dict[str, str]:
        """This process's variables, without credentials and secret-looking names."""

    def spawn(
        self,
        session: Session | None,
        argv: Sequence[str],
        *,
        mode: Mode | None = None,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        pass_fds: Sequence[int] = (),
        merge_stderr: bool = False,
        limit: int = 2**16,
    ) -> AbstractAsyncContextManager[Process]:
        """Start a command with three pipes, confined to the session's mode.

        A closed network and hidden paths hold in every mode.

        With no session it runs unconfined, as an MCP server does. Either way, leaving the block
        stops it and its descendants, and so does the death of this process.

        `env` is the whole environment, by default `environment()`. `pass_fds` keep their numbers.
        `limit` bounds a line of output, as in asyncio. Raises `SANDBOX_UNAVAILABLE` rather than
        run unconfined, and `SPAWN_FAILED` if the program cannot be started.
        """


@runtime_checkable
class Protecting(Protocol):
    """A sandbox may also have this, if it asks before some files are changed."""

    async def grant_write(self, call: Call, path: Path) -> Mode:
        """Like `Sandbox.grant`, for a call that writes only `path`. Use the mode for no other."""


# A sandbox that hides paths listens, and gives them resolved. They need not exist.
HIDDEN_PATHS: Hook[Callable[[Session], Iterable[Path]]] = Hook("sandbox/hidden-paths")


async def hidden_paths(agent: Agent) -> list[Path]:
    """The files and folders that this agent's model must not be shown. See `kit.hidden`."""
    await agent.scope.settled()  # In mid-reload, the sandbox may be away.
    listeners = agent.scope.listeners(HIDDEN_PATHS)
    return [path for listener in listeners for path in listener(agent.session)]
