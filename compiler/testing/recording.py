"""Plays a scenario's script, and writes down what the model saw and what happened."""

import contextlib
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tackroom.runtime import Distribution
from tackroom.runtime.session import Event, Session, text_of

from .playing import Play, play, variables_of
from .scenarios import Scenario

_ALWAYS_UNINTENDED = ("UNKNOWN_TOOL", "INVALID_ARGS", "TOOL_FAILED", "INVALID_OUTPUT")
_VOLATILE = re.compile(r"\d{8}-\d{6}-[0-9a-f]{8}|sha256:[0-9a-f]{64}|\b[0-9a-f]{16,}\b")


class Recording(NamedTuple):
    """`faults` are errors, and `unmet` expectations. Both fail it whatever its snapshot says."""

    text: str
    faults: Sequence[str] = ()
    unmet: Sequence[str] = ()


async def record(distribution: Distribution, scenario: Scenario) -> Recording:
    """Boot in an empty home, with the script in the model's place. Record one at a time."""
    with _environment({"TACKROOM_NO_USER_ROOTS": "1", **variables_of(scenario)}):
        played = await play(distribution, scenario, replies=scenario.replies)
    text = _rename(_write_up(played.session), played.session.cwd, "<workspace>")
    text = _rename(text, played.session.cwd.parent, "<tmp>")
    for content in distribution.contents.values():
        text = _rename(text, content.root, "<files>") if content.root else text
    faults = [*played.warnings, *_faults(played, scenario.errors)]
    idle = [f"`stubs` names {name}, and the agent has no such tool" for name in played.idle_stubs]
    return Recording(_VOLATILE.sub("<id>", text), faults, [*played.unmet, *idle])


def _rename(text: str, folder: Path, name: str) -> str:
    """Put a name in a folder's place, so that a snapshot is the same on every machine."""
    if os.sep == "/":
        return text.replace(str(folder), name)
    separator = r"(?:\\+|/)"  # JSON doubles a backslash, and JSON inside JSON does so again.
    spelled = separator.join(map(re.escape, str(folder).split(os.sep)))
    return re.sub(
        rf"{spelled}((?:(?:(?:\\\\)+|/)[\w.~-]+)*)",
        lambda found: name + re.sub(separator, "/", found[1]),
        text,
    )


@contextlib.contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    """For plugins that read `os.environ` themselves."""
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


def _faults(played: Play, intended: Sequence[str]) -> Iterator[str]:
    for event in played.session.events:
        if event.type == "tool/result":
            code = event.data.get("error", {}).get("code")
            if code in _ALWAYS_UNINTENDED and code not in intended:
                yield text_of(event.data["message"]["content"])
    if played.failure:
        yield f"{played.failure['code']}: {played.failure['message']}"


def _write_up(session: Session) -> str:
    headers = [event.data["header"] for event in session.events if event.type == "request/header"]
    lines = []
    for header in headers:
        lines += ["## prompt", header.get("system", ""), ""]
        for tool in header.get("tools", ()):
            parameters = json.dumps(tool["parameters"], indent=2, ensure_ascii=False)
            lines += [f"## tool {tool['name']}", tool["description"], parameters, ""]
    return "\n".join([*lines, "## events", *map(_event_line, _in_steady_order(session)), ""])


def _in_steady_order(session: Session) -> Iterator[Event]:
    """Leave out what only timing decides: chunks, titles, and when parallel results come in."""
    results: list[Event] = []
    for event in session.events:
        if event.type == "tool/result" and event.surface_op == "append":
            results.append(event)
        elif not event.type.startswith(("assistant/chunk", "session/title", "agent/inbox")):
            if event.type == "step/end":
                yield from results
                results = []
            yield event


def _event_line(event: Event) -> str:
    data = {
        key: value for key, value in event.data.items() if key not in ("digest", "delayMs", "id")
    }
    if event.type in ("tool/call", "tool/code-dispatch-start"):
        data.pop("title", None)  # It is for front ends, and only repeats the arguments.
    if event.type == "request/header":
        data["header"] = data["header"]["config"]
        data.pop("sectionLengths", None)  # The prompt is written out above.
    if event.type == "compaction/start":
        data.pop("request", None)
    if "message" in data:
        data["message"] = data["message"]["content"]
    return f"{event.type} {json.dumps(data, ensure_ascii=False)}"
