"""Prompts, tool calls and diffs, between the protocol's shapes and the log's."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from acp import schema

from tackroom.runtime import JsonObject, TackroomError
from tackroom.runtime.session import text_of

KINDS: dict[str, schema.ToolKind] = {
    "read": "read",
    "write": "edit",
    "edit": "edit",
    "glob": "search",
    "grep": "search",
    "bash": "execute",
    "web_fetch": "fetch",
    "web_search": "search",
}
# The argument that says most about a call, by preference.
SUBJECTS = ("command", "pattern", "file_path", "url", "query", "description")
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


def describe(name: str, arguments: JsonObject | str, cwd: Path) -> dict[str, Any]:
    """The fields of a tool call. The model's own text stands for arguments that are no object."""
    given = _parsed(arguments) if isinstance(arguments, str) else arguments
    texts = {key: value for key, value in (given or {}).items() if isinstance(value, str)}
    subject = next((texts[key] for key in SUBJECTS if key in texts), "")
    title = " ".join(f"{name} {subject}".split())
    path = texts.get("file_path")
    return {
        "title": title if len(title) <= TITLE_WIDTH else title[: TITLE_WIDTH - 1] + "…",
        "kind": KINDS.get(name, "other"),
        "raw_input": arguments if given is None else given,
        "locations": [schema.ToolCallLocation(path=str(cwd / path))] if path else None,
    }


def result_content(result: JsonObject) -> list[Any]:
    """A `tool/result` as its diff if it has one, else as its text."""
    meta = result.get("meta", {})
    path, diff = meta.get("path"), meta.get("diff")
    if isinstance(path, str) and isinstance(diff, str) and (hunks := list(_hunks(path, diff))):
        return hunks
    return [text_content(fenced(text_of(result["message"]["content"])))]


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
