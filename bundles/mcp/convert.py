"""From a server's names, results and faults to what the model and the user are shown."""

import hashlib
import json
import re
from typing import Any

from mcp import types

from tackroom.runtime import Scope
from tackroom.runtime.seams.tools import Result

MAX_NAME, HASH_DIGITS = 64, 12
OUTPUT = {
    "type": "object",
    "required": ["text"],
    "properties": {"text": {"type": "string"}, "structured": {}},
}


def tool_name(server: str, tool: str) -> str:
    """A name that every provider accepts. One that had to change is kept apart by a hash."""
    wanted = f"mcp__{server}__{tool}"
    safe = re.sub("[^A-Za-z0-9_-]", "_", wanted)
    if safe == wanted and len(safe) <= MAX_NAME:
        return safe
    digest = hashlib.sha256(json.dumps([server, tool]).encode()).hexdigest()[:HASH_DIGITS]
    return f"{safe[: MAX_NAME - HASH_DIGITS - 1]}_{digest}"


def result_of(answer: types.CallToolResult, scope: Scope) -> Result:
    parts, structured = [_text(block) for block in answer.content], answer.structured_content
    if structured is not None and not any(block.type == "text" for block in answer.content):
        parts.append(json.dumps(structured, ensure_ascii=False))
    text = scope.redact("\n".join(parts), is_data=not answer.is_error)
    if answer.is_error:
        return Result.failure("MCP_TOOL_ERROR", text or "the server gave no reason")
    value: dict[str, Any] = {} if structured is None else {"structured": structured}
    return Result(text or "[no output]", {"text": text, **value})


def _text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return f"[resource {resource.uri}]\n{resource.text}"
        case types.EmbeddedResource():
            return f"[the binary resource {block.resource.uri} cannot be shown]"
        case types.ResourceLink():
            return f"[a link to the resource {block.name}: {block.uri}]"
    return f"[{block.type} content ({block.mime_type}) cannot be shown]"


def cause_of(error: BaseException) -> str:
    """One line for a fault, which task groups may have wrapped many times."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return " ".join(str(error).split()) or type(error).__name__
