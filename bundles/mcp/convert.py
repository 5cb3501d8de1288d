"""From a server's results and faults to what the model and the user are shown."""

import json
from collections.abc import Callable

from mcp import types

from tackroom.runtime import Scope
from tackroom.runtime.seams.tools import Result

OUTPUT = {
    "type": "object",
    "required": ["text"],
    "properties": {"text": {"type": "string"}, "structured": {}},
}


def result_of(answer: types.CallToolResult, redact: Callable[..., str]) -> Result:
    parts, structured = [block_text(block) for block in answer.content], answer.structured_content
    if structured is not None and not any(block.type == "text" for block in answer.content):
        parts.append(json.dumps(structured, ensure_ascii=False))
    text = redact("\n".join(parts), is_data=not answer.is_error)
    if answer.is_error:
        return Result.failure("MCP_TOOL_ERROR", text or "the server gave no reason")
    return text_result(text) if structured is None else text_result(text, structured=structured)


def text_result(text: str, **more: object) -> Result:
    return Result(text or "[no output]", {"text": text, **more})


def block_text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.EmbeddedResource():
            return contents_text(block.resource)
        case types.ResourceLink():
            return f"[a link to the resource {block.name}: {block.uri}]"
    return f"[{block.type} content ({block.mime_type}) cannot be shown]"


def contents_text(contents: types.TextResourceContents | types.BlobResourceContents) -> str:
    if isinstance(contents, types.TextResourceContents):
        return f"[resource {contents.uri}]\n{contents.text}"
    return f"[the binary resource {contents.uri} cannot be shown]"


def first_of(error: BaseException) -> BaseException:
    """A fault, which task groups may have wrapped many times."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def cause_of(error: BaseException) -> str:
    """One line for a fault."""
    error = first_of(error)
    return " ".join(str(error).split()) or type(error).__name__


def login_hint(scope: Scope) -> str:
    return f"run `tackroom login -p PROFILE {scope.row.id}`"
