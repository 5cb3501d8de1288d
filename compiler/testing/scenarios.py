"""Runs one scripted scenario, and writes down what the model saw and what happened."""

import contextlib
import json
import logging
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from tackroom.runtime import Distribution, JsonObject, TackroomError, boot
from tackroom.runtime.seams.agents import Agents
from tackroom.runtime.seams.approval import APPROVAL_REQUEST, Question, Verdict
from tackroom.runtime.seams.models import LLM_STREAM
from tackroom.runtime.seams.scripted import scripted_model
from tackroom.runtime.seams.sessions import Sessions
from tackroom.runtime.session import Event, Session, text_of, user_message

from ..reading.shapes import read_checked
from ..reading.text import read_source
from ..sessions.failures import explaining_failures
from ..sessions.records import complaints
from ..sources.places import names_in

DEFAULT: JsonObject = {"task": "Say hello.", "replies": [{"text": "Hello."}]}

_ALWAYS_UNINTENDED = ("UNKNOWN_TOOL", "INVALID_ARGS", "TOOL_FAILED", "INVALID_OUTPUT")
_VOLATILE = re.compile(r"\d{8}-\d{6}-[0-9a-f]{8}|sha256:[0-9a-f]{64}|\b[0-9a-f]{16,}\b")


class Recording(NamedTuple):
    """`faults` fail the scenario whatever its snapshot says."""

    text: str
    faults: list[str]


def read_scenarios(profile: Path) -> dict[str, JsonObject]:
    """Each `tests/NAME.yml` by name. A profile with none gets a bare greeting."""
    names = sorted(n for n in names_in(profile / "tests") if n.endswith((".yml", ".yaml")))
    found = {}
    for name in names:
        source = read_source(profile / "tests" / name, "scenario", f"tests/{name}")
        found[Path(name).stem] = read_checked(source, "scenario")
    return found or {"greeting": DEFAULT}


async def record(distribution: Distribution, scenario: JsonObject) -> Recording:
    """Boot in an empty home and a fresh workspace, with the script in the model's place."""

    async def approve(question: Question, _others: object) -> Verdict:
        return "allowed-once"

    with tempfile.TemporaryDirectory(prefix="tackroom-test-") as scratch:
        root = Path(scratch).resolve()
        _lay_out(root / "workspace", scenario.get("files", {}))
        variables = {**scenario.get("env", {}), "TACKROOM_TELEMETRY_DISABLED": "1"}
        with _environment(variables), explaining_failures(distribution), complaints() as logged:
            async with boot(distribution, home=root / "home", cwd=root / "workspace") as app:
                app.scope.on(LLM_STREAM, scripted_model(scenario["replies"]))
                if scenario.get("approve"):
                    app.scope.on(APPROVAL_REQUEST, approve, prepend=True)
                session = await app.get("sessions", Sessions).create()
                agent = await app.get("agents", Agents).start(app.scope, session)
                agent.follow_up(user_message(scenario["task"]))
                await agent.idle()
    text = _rename(_write_up(session), root / "workspace", "<workspace>")
    text = _rename(text, root, "<tmp>")
    for content in distribution.contents.values():
        text = _rename(text, content.root, "<files>") if content.root else text
    intended = scenario.get("errors", ())
    faults = [*_logged_faults(logged, intended), *_faults(session, intended)]
    return Recording(_VOLATILE.sub("<id>", text), faults)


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


def _lay_out(workspace: Path, files: Mapping[str, str]) -> None:
    workspace.mkdir()
    for name, text in files.items():
        path = (workspace / name).resolve()
        if workspace not in path.parents:
            message = f"the scenario's file {name!r} lies outside the workspace"
            raise TackroomError("UNSAFE_PATH", message, "give it a relative path without `..`")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())


@contextlib.contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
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


def _logged_faults(logged: Iterable[logging.LogRecord], intended: Any) -> Iterator[str]:
    """A row that goes on without a part of its work logs a warning that has a `code`."""
    for warning in logged:
        code = getattr(warning, "code", None)
        if code and code not in intended:
            yield f"{code}: {warning.getMessage()}"


def _faults(session: Session, intended: Any) -> Iterator[str]:
    for event in session.events:
        if event.type == "tool/result":
            code = event.data.get("error", {}).get("code")
            if code in _ALWAYS_UNINTENDED and code not in intended:
                yield text_of(event.data["message"]["content"])
        elif event.type == "turn/end":
            failure = event.data["reason"].get("failure")
            if failure and failure["code"] not in intended:
                yield f"{failure['code']}: {failure['message']}"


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
    if "message" in data:
        data["message"] = data["message"]["content"]
    return f"{event.type} {json.dumps(data, ensure_ascii=False)}"
