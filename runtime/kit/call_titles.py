"""A call's title on its way from the tool that declares it, through the log, to a front end."""

import json
import logging
from typing import Any, cast, get_args

from ..seams.tools import Call, CallKind, CallTitle
from ..values import JsonObject

__all__ = ["title_fields", "title_of"]

log = logging.getLogger("tackroom")

# For a call with no title: the arguments that tend to say most about it, best first.
_TELLING_ARGUMENTS = ("command", "pattern", "file_path", "url", "query", "description", "name")


def title_fields(call: Call) -> JsonObject:
    """What a provider of `tools` adds to the data of the event that starts a call.

    This is empty if the tool declares no title. A `title` function that fails costs a warning,
    and never the call.
    """
    if call.tool.title is None:
        return {}
    try:
        title = call.tool.title(call.arguments)
        # The subject is logged uncut, because a redactor cannot recognise half of a secret.
        logged = {"subject": title.subject, "kind": title.kind}
        if title.path is not None:
            logged["path"] = title.path
    except Exception as error:  # Only its class is told, as its text may quote an argument.
        log.warning("the title of the tool %s failed (%s)", call.tool.name, type(error).__name__)
        return {}
    return {"title": logged}


def title_of(data: JsonObject) -> CallTitle:
    """The title of a call, from the data of its `tool/call` or `tool/code-dispatch-start`.

    If none was logged, the subject is the most telling argument, or else all the arguments.
    """
    logged = data.get("title")
    subject = _text_at(logged, "subject")
    if subject is None:
        return _default_title(data["arguments"])
    kind = _text_at(logged, "kind")
    if kind not in get_args(CallKind):  # A later version may know more kinds.
        kind = "other"
    return CallTitle(subject=subject, kind=cast(CallKind, kind), path=_text_at(logged, "path"))


def _default_title(arguments: JsonObject | str) -> CallTitle:
    """The model's own calls have their arguments as text, which need not be JSON."""
    written = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    try:
        parsed = json.loads(written)
    except (ValueError, RecursionError):
        return CallTitle(subject=written)
    if parsed == {}:
        return CallTitle(subject="")
    telling = filter(None, (_text_at(parsed, name) for name in _TELLING_ARGUMENTS))
    return CallTitle(subject=next(telling, written), path=_text_at(parsed, "file_path"))


def _text_at(fields: Any, key: str) -> str | None:
    value = fields.get(key) if isinstance(fields, dict) else None
    return value if isinstance(value, str) else None
