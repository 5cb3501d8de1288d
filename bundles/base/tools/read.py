"""The tool `read`."""

import asyncio
import io
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

import attrs

from tackroom.runtime import JsonObject, Scope, TackroomError, plugin
from tackroom.runtime.kit.hidden import Hidden
from tackroom.runtime.kit.text import encoding_of, is_binary
from tackroom.runtime.seams.sandbox import hidden_paths
from tackroom.runtime.seams.tools import Call, Tool, Tools

from .files import (
    FILE_PATH,
    Files,
    explained,
    file_title,
    hidden_error,
    locate,
    not_text,
    open_regular,
    parameters,
    version_of,
)

LINE_CHARACTERS = 2000

PARAMETERS = parameters(
    {"file_path": FILE_PATH},
    {
        "offset": {"type": "integer", "minimum": 1, "description": "The first line, from 1."},
        "limit": {"type": "integer", "minimum": 1, "description": "How many lines."},
    },
)
OUTPUT = parameters(
    {
        "offset": {"type": "integer"},
        "lines": {"type": "array", "items": {"type": "string"}},
        "nextOffset": {"type": ["integer", "null"]},
    },
    {},
)


@attrs.frozen(kw_only=True)
class Config:
    max_lines: int
    max_bytes: int


@plugin
async def apply(config: Config, scope: Scope) -> None:
    files = scope.get("files", Files)

    async def run(call: Call) -> JsonObject:
        session, name = call.agent.session, call.arguments["file_path"]
        offset = int(call.arguments.get("offset", 1))
        limit = min(int(call.arguments.get("limit", config.max_lines)), config.max_lines)
        path = Path(os.path.realpath(locate(session, name)))
        hidden = Hidden(await hidden_paths(call.agent))
        if hidden.covers(path):
            raise hidden_error(name)
        version, page = await asyncio.to_thread(
            _read, path, name, hidden, offset, limit, config.max_bytes
        )
        files.observe(session, path, version)
        return page

    tool = Tool(
        name="read",
        description="Read a text file. Each line is shown after its number and a tab.",
        parameters=PARAMETERS,
        output=OUTPUT,
        run=run,
        render=_render,
        parallel=lambda arguments: True,
        spill=False,
        title=file_title("read"),
    )
    scope.get("tools", Tools).register(scope, tool)


def _read(
    path: Path, name: str, hidden: Hidden, offset: int, limit: int, room: int
) -> tuple[str, JsonObject]:
    with explained(name), open_regular(path, name) as file:
        if hidden.covers_open(file.fileno()):
            raise hidden_error(name)
        version = version_of(file)
        if is_binary(file.peek()):
            raise not_text(name)
        encoding = encoding_of(file.peek())
        shown: list[str] = []
        number, following = 0, None
        with io.TextIOWrapper(file, encoding, errors="replace", newline="\n") as text:
            for number, line in enumerate(_lines(text, min(LINE_CHARACTERS, room // 5)), 1):
                if number < offset:
                    continue
                room -= len(f"{number}\t{line}\n".encode())
                if len(shown) == limit or (shown and room < 0):
                    following = number
                    break
                shown.append(line)
    if not shown and offset > 1:
        raise TackroomError("INVALID_ARGS", f"offset {offset} is past the last line, {number}")
    return version, {"offset": offset, "lines": shown, "nextOffset": following}


def _lines(text: io.TextIOBase, width: int) -> Iterator[str]:
    """Each line without its end, cut to `width`. A long line is never held whole."""
    for index in itertools.count():
        if not (piece := text.readline(width + 3)):
            return
        line, length = piece.removesuffix("\n").removesuffix("\r"), len(piece)
        while not piece.endswith("\n") and (piece := text.readline(2**20)):
            length += len(piece)
        if index == 0:
            line = line.removeprefix("\ufeff")
        cut = f" [line cut: about {length} characters in all]"
        yield line if len(line) <= width else line[:width] + cut


def _render(page: JsonObject) -> str:
    lines = [f"{number}\t{line}" for number, line in enumerate(page["lines"], page["offset"])]
    if page["nextOffset"]:
        lines.append(f"[More follows. Continue with offset {page['nextOffset']}.]")
    return "\n".join(lines) or "[The file is empty.]"
