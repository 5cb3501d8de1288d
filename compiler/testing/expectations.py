"""Lays out a scenario's workspace, and holds what the agent did to the scenario's `expect`."""

import re
import shutil
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from tackroom.runtime import App
from tackroom.runtime.kit.command import UNATTENDED
from tackroom.runtime.kit.output import BoundedBytes, one_line
from tackroom.runtime.kit.process import describe_exit, read_into, run_to_end
from tackroom.runtime.kit.text import decode
from tackroom.runtime.seams.sandbox import Sandbox
from tackroom.runtime.session import Session, text_of

from .scenarios import File, Scenario

_OUTPUT_BYTES = 2**16
_OUTPUT_LINES = 15
_QUOTED = 200


def lay_out(workspace: Path, files: Mapping[str, File]) -> None:
    """Whatever is in a file's way is replaced, so that no link leads a write elsewhere."""
    for name, file in files.items():
        path = workspace / name
        for inner in reversed(Path(name).parents):
            folder = workspace / inner
            if folder.is_symlink() or not folder.is_dir():
                folder.unlink(missing_ok=True)
                folder.mkdir()
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)
        path.write_bytes(file.data)
        if file.is_program:
            path.chmod(0o755)


async def unmet(
    scenario: Scenario, app: App, session: Session, called: Collection[str]
) -> list[str]:
    """A line for each expectation that is not met, and the end of a failed command's output."""
    expect = scenario.expect
    found = [f"expected a call of {name}" for name in expect.calls if name not in called]
    found += [f"expected no call of {name}" for name in expect.never_calls if name in called]
    for subject, text, pattern in _texts(scenario, session):
        if text is None:
            found.append(f"expected the file {subject}, and there is none")
        elif not re.search(pattern, text):
            said = one_line(app.scope.redact(text), _QUOTED)
            found.append(f"expected {subject} to match {pattern!r}, and it is {said!r}")
    if expect.command:
        lay_out(session.cwd, scenario.hidden_files)
        found += await _run(expect.command, expect.command_seconds, app, session)
    return found


def _texts(scenario: Scenario, session: Session) -> Iterator[tuple[str, str | None, str]]:
    """What is to match a pattern: its name, its text if it exists, and the pattern."""
    if scenario.expect.answer_matches is not None:
        last = session.latest("assistant/message")
        answer = text_of(last.data["message"]["content"]) if last else ""
        yield "the answer", answer, scenario.expect.answer_matches
    for name, pattern in scenario.expect.files.items():
        path = session.cwd / name
        is_there = path.is_file() and path.resolve().is_relative_to(session.cwd)
        yield name, decode(path.read_bytes(), "replace") if is_there else None, pattern


async def _run(command: str, seconds: float, app: App, session: Session) -> list[str]:
    sandbox, output = app.get("sandbox", Sandbox), BoundedBytes(tail=_OUTPUT_BYTES)
    argv = ["/bin/sh", "-c", f"exec </dev/null\n{command}"]
    env = {**sandbox.environment(), **UNATTENDED}
    async with sandbox.spawn(session, argv, env=env, merge_stderr=True) as process:
        ending = await run_to_end(process, read_into(process.stdout, output.add), seconds=seconds)
    if ending.exit.code == 0 and not ending.timed_out:
        return []
    how = f"took over {seconds:g} s" if ending.timed_out else describe_exit(ending.exit)
    lines = app.scope.redact(output.excerpt().join()).splitlines()[-_OUTPUT_LINES:]
    title = f"expected `{one_line(command, _QUOTED)}` to succeed, and it {how}"
    return [title, *(f"  {line[:_QUOTED]}" for line in lines if line.strip())]
