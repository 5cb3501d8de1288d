"""A throw-away profile for a test, and the ways in which a user would drive it."""

import asyncio
import contextlib
import os
import subprocess
import sys
import textwrap
from collections.abc import AsyncIterator, Iterable, Sequence
from pathlib import Path
from typing import Any

import yaml

from tackroom.runtime import App, JsonObject, boot
from tackroom.runtime.session import Event, text_of

from ..api import Compilation, compile_profile
from ..sdk import Conversation, Turn, open_agent


class ScratchProject:
    """A profile in `root`, with a `home` and a `workspace` beside it, all inside one folder.

    It starts with the bundles `base` and `headless`. `env` holds variables for `cli`; what runs
    in this process reads `os.environ`. Keyword `options` go to the function that a method names.
    """

    # -P keeps the folder that a command runs in off Python's path.
    _command: Sequence[str] = (sys.executable, "-P", "-m", "tackroom")

    def __init__(self, folder: Path) -> None:
        self.root = folder.absolute() / "profile"
        self.home = folder.absolute() / "home"
        self.workspace = folder.absolute() / "work"
        for path in (self.root, self.home, self.workspace):
            path.mkdir(parents=True, exist_ok=True)
        self.env = {"TACKROOM_HOME": str(self.home)}
        self.profile("base", "headless")

    def write(self, name: str | Path, text: str) -> Path:
        """Write a file, named from the profile or absolutely, without the text's indentation."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    def profile(self, *bundles: str | Path | JsonObject, **keys: object) -> None:
        """Write `profile.yml` with these bundles and other keys. A `Path` is a local bundle."""
        listed = [{"path": str(item)} if isinstance(item, Path) else item for item in bundles]
        document = {"name": "acme-agent", "version": "1.0.0", "bundles": listed, **keys}
        self.write("profile.yml", yaml.safe_dump(document, sort_keys=False))

    def patch(self, text: str) -> None:
        """Write `patch.yml`."""
        self.write("patch.yml", text)

    def compile(self, **options: Any) -> Compilation:
        """`compile_profile` of this profile."""
        return compile_profile(self.root, home=self.home, **options)

    @contextlib.asynccontextmanager
    async def boot(self, **options: Any) -> AsyncIterator[App]:
        """`boot` of this profile. A mistake in it raises `TackroomError`."""
        distribution = self.compile().distribution
        async with boot(distribution, home=self.home, cwd=self.workspace, **options) as app:
            yield app

    def open_agent(self, **options: Any) -> contextlib.AbstractAsyncContextManager[Conversation]:
        """`open_agent` of this profile, for a test that runs several turns."""
        return open_agent(self.root, home=self.home, cwd=self.workspace, **options)

    def ask(self, task: str, *, replies: Sequence[JsonObject], **options: Any) -> Turn:
        """Run one turn through `open_agent`, with `replies` in the model's place.

        It runs an event loop of its own, so an async test uses `open_agent` instead.
        """

        async def run_turn() -> Turn:
            async with self.open_agent(replies=replies, **options) as agent:
                return await agent.ask(task)

        return asyncio.run(run_turn())

    def cli(
        self,
        *arguments: str | Path,
        cwd: Path | None = None,
        input: str = "",
        status: int | None = 0,
    ) -> subprocess.CompletedProcess[str]:
        """Run the `tackroom` command, by default in the profile.

        Raises `AssertionError` on a traceback, or on another exit status. None accepts any.
        """
        command = [*self._command, *map(str, arguments)]
        done = self._execute(command, cwd or self.root, os.environ | self.env, input)
        if "Traceback" in done.stderr or status not in (None, done.returncode):
            raise AssertionError(f"exit status {done.returncode}:\n{done.stdout}{done.stderr}")
        return done

    def _execute(
        self, command: list[str], cwd: Path, env: dict[str, str], input: str
    ) -> subprocess.CompletedProcess[str]:
        encoding = "utf-8" if os.name == "nt" else None
        return subprocess.run(
            command,
            cwd=cwd,
            env=env,
            input=input,
            capture_output=True,
            text=True,
            encoding=encoding,
        )


def tool_results(events: Iterable[Event]) -> list[str]:
    """What the model was shown for each tool call. A failure starts with its code."""
    results = [event.data for event in events if event.type == "tool/result"]
    return [text_of(result["message"]["content"]) for result in results]
