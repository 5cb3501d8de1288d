"""Prompts, tool calls and diffs, between the protocol's shapes and the log's."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from acp import schema

from tackroom.runtime import JsonObject, TackroomError
from tackroom.runtime.kit.output import one_line
from tackroom.runtime.kit.transcript import CallEnded
from tackroom.runtime.seams.tools import CallTitle

TITLE_WIDTH = 120
_LINE = re.compile(r"(.+)\n(\\ No newline at end of file\n)?")


def prompt_text(blocks: Iterable[object]) -> str:
    """A prompt as one text. A link stays a link, for the model to follow with its tools."""
    parts = []
    for block in blocks:
        match block:
            case schema.TextContentBlock(text=text):
                parts.append(text)
            case schema.ResourceContentBlock(name=name, uri=uri):
                parts.append(f"[{name}]({uri})")
            case schema.EmbeddedResourceContentBlock(
                resource=schema.TextResourceContents() as file
            ):
                parts.append(f"\n\n{file.uri}:\n{fenced(file.text)}\n\n")
            case _:
                message = (
                    "a prompt can hold text, links and text files, but no image, audio or blob"
                )
                raise TackroomError("INVALID_PROMPT", message)
    if not (text := "".join(parts)).strip():
        raise TackroomError("INVALID_PROMPT", "the prompt is empty")
    return text


def fenced(text: str) -> str:
    """A code block that nothing in the text can close. Editors show content as Markdown."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return "\n".join([fence, text.removesuffix("\n"), fence])


def describe(name: str, title: CallTitle, arguments: JsonObject | str, cwd: Path) -> dict[str, Any]:
    """The fields of a tool call. Arguments that are no JSON object are given as their text."""
    parsed = _parsed(arguments) if isinstance(arguments, str) else arguments
    return {
        "title": one_line(f"{name} {title.subject}", TITLE_WIDTH),
        "kind": title.kind,
        "raw_input": arguments if parsed is None else parsed,
        "locations": [schema.ToolCallLocation(path=str(cwd / title.path))] if title.path else None,
    }


def result_content(result: CallEnded) -> list[Any]:
    """A result as its diff if it has one, else as its text."""
    path, diff = result.meta.get("path"), result.meta.get("diff")
    if isinstance(path, str) and isinstance(diff, str) and (hunks := list(_hunks(path, diff))):
        return hunks
    return [text_content(fenced(result.text))]


def text_content(text: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(content=schema.TextContentBlock(text=text))


def _hunks(path: str, diff: str) -> Iterator[Any]:
    """The protocol wants old and new text, and the log has a unified diff: one pair a hunk."""
    head, *hunks = re.split(r"(?m)^@@.*\n", diff)
    created = head.startswith("--- /dev/null\n")
    for hunk in hunks:
        lines = [text + ("" if unended else "\n") for text, unended in _LINE.findall(hunk)]
        old, new = (
            "".join(line[1:] for line in lines if line[:1] in sides) for sides in (" -", " +")
        )
        yield schema.FileEditToolCallContent(
            path=path, old_text=None if created else old, new_text=new
        )
    if diff.endswith("\n\\ The diff is cut here\n"):
        yield text_content("Only the start of the change is shown.")


def _parsed(text: str) -> JsonObject | None:
    try:
        value = json.loads(text or "{}", parse_constant=str)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
