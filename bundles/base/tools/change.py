"""The tools `write` and `edit`."""

import asyncio
import os
import re
from collections.abc import Callable
from pathlib import Path

from tackroom.runtime import JsonObject, Scope, TackroomError, finish, plugin
from tackroom.runtime.kit.text import encoding_of, is_binary
from tackroom.runtime.seams.sandbox import ESCALATION, Protecting, Sandbox
from tackroom.runtime.seams.tools import Call, Result, Tool, Tools

from . import disk
from .diff import unified_diff
from .files import (
    FILE_PATH,
    WHOLE_BYTES,
    Files,
    content_version,
    explained,
    file_title,
    locate,
    not_text,
    open_regular,
    parameters,
    version_of,
)

STRING = {"type": "string"}
LINE_END = r"(?:\r\n|(?<!\r)\n)"

# From a call's arguments and the file's bytes, if it exists: the new bytes, and what was done.
Rewrite = Callable[[JsonObject, bytes | None], tuple[bytes, str]]


@plugin
async def write(config: object, scope: Scope) -> None:
    description = "Create a file, or replace all of one that you have read. Folders are made."
    schema = parameters({"file_path": FILE_PATH, "content": STRING}, ESCALATION)
    _register(scope, "write", description, schema, _write)


@plugin
async def edit(config: object, scope: Scope) -> None:
    description = (
        "Replace text in a file that you have read. old_string must match exactly, without line "
        "numbers, and only once unless replace_all is set."
    )
    schema = parameters(
        {"file_path": FILE_PATH, "old_string": {**STRING, "minLength": 1}, "new_string": STRING},
        {"replace_all": {"type": "boolean"}, **ESCALATION},
    )
    _register(scope, "edit", description, schema, _edit)


def _register(scope: Scope, tool: str, about: str, schema: JsonObject, change: Rewrite) -> None:
    files, sandbox = scope.get("files", Files), scope.get("sandbox", Sandbox)

    async def run(call: Call) -> Result:
        session, name = call.agent.session, call.arguments["file_path"]
        given = locate(session, name)
        meant = os.path.realpath(given)
        if isinstance(sandbox, Protecting):
            mode = await sandbox.grant_write(call, given)
        else:
            mode = await sandbox.grant(call)

        def work() -> Result:
            path = sandbox.writable(session, given, mode)
            before = _current(path, name, files.seen(session, path))
            after, done = change(call.arguments, before)
            if sandbox.writable(session, given, mode) != path or os.path.realpath(given) != meant:
                raise _stale(name)
            (disk.create if before is None else disk.replace)(path, after)
            files.observe(session, path, content_version(after))
            diff = unified_diff(name, None if before is None else _shown(before), _shown(after))
            return Result(done, done, meta={"path": str(path), "diff": diff})

        async with files.changing:
            with explained(name):
                return await finish(asyncio.to_thread(work))

    made = Tool(
        name=tool,
        description=about,
        parameters=schema,
        output=STRING,
        run=run,
        title=file_title("edit"),
    )
    scope.get("tools", Tools).register(scope, made)


def _current(path: Path, name: str, seen: str | None) -> bytes | None:
    """A file's bytes, provided that the session has seen this version. None if it is absent."""
    try:
        file = open_regular(path, name)
    except FileNotFoundError:
        return None
    with file:
        if is_binary(file.peek()):
            raise not_text(name)
        if path.stat().st_size > WHOLE_BYTES:
            message = f"{name} is over {WHOLE_BYTES >> 20} MiB"
            raise TackroomError("FS_TOO_LARGE", message, "change it with a shell command")
        if seen is None:
            raise TackroomError("FS_NOT_OBSERVED", f"you have not read {name}", "read it first")
        if version_of(file) != seen:
            raise _stale(name)
        return file.read()


def _stale(name: str) -> TackroomError:
    return TackroomError("FS_STALE_VERSION", f"{name} changed since you read it", "read it again")


def _shown(data: bytes) -> str:
    return data.decode(encoding_of(data), "replace")


def _write(arguments: JsonObject, before: bytes | None) -> tuple[bytes, str]:
    data = arguments["content"].encode()
    verb = "Created" if before is None else "Replaced"
    return data, f"{verb} {arguments['file_path']} ({len(data)} bytes)."


def _edit(arguments: JsonObject, before: bytes | None) -> tuple[bytes, str]:
    name, old, new = arguments["file_path"], arguments["old_string"], arguments["new_string"]
    if before is None:
        raise TackroomError("FS_NOT_FOUND", f"{name} does not exist", "create it with write")
    if old == new:
        raise TackroomError("INVALID_ARGS", "old_string and new_string are the same")
    encoding = encoding_of(before)
    errors = "surrogateescape" if encoding == "utf-8" else "surrogatepass"
    try:
        text = before.decode(encoding, errors)
    except UnicodeDecodeError:
        raise not_text(name) from None

    # `read` shows no line ends, so any kind matches, and new lines take the kind around them.
    pattern = re.compile(LINE_END.join(map(re.escape, re.split(LINE_END, old))))
    if not (first := pattern.search(text)):
        hint = "copy it exactly, with its indentation"
        if "\ufffd" in old:
            hint = "\ufffd stands for bytes that are not UTF-8, so match the text beside it"
        raise TackroomError("FS_EDIT_NOT_FOUND", f"old_string is not in {name}", hint)
    if not arguments.get("replace_all") and (second := pattern.search(text, first.start() + 1)):
        lines = " and ".join(str(text.count("\n", 0, m.start()) + 1) for m in (first, second))
        message = f"old_string is in {name} more than once, first at lines {lines}"
        raise TackroomError("FS_AMBIGUOUS_EDIT", message, "add context, or set replace_all")
    new_lines = re.split(LINE_END, new)

    def replacement(found: re.Match[str]) -> str:
        if len(new_lines) == 1:
            return new_lines[0]
        end = text.find("\n", found.start())
        end = end if end >= 0 else text.rfind("\n")
        return ("\r\n" if end > 0 and text[end - 1] == "\r" else "\n").join(new_lines)

    changed, count = pattern.subn(replacement, text)
    places = "1 place" if count == 1 else f"{count} places"
    return changed.encode(encoding, errors), f"Edited {name} in {places}."
