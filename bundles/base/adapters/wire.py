"""Turns logged messages into request bytes, encoding each message once."""

import hashlib
import json
import re
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from tackroom.runtime import JsonObject, freeze
from tackroom.runtime.session import Block, Message, text_of

from .failures import CallFailed

NO_OUTPUT = "(no output)"
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


class Part(NamedTuple):
    """One message on the wire. Empty `data` leaves it out."""

    role: str
    data: bytes
    signed: bool = False  # It holds thinking that the request's own model signed.


class WireCache:
    """Remembers how logged messages are encoded, for only as long as their sessions hold them."""

    def __init__(self, encode: Callable[[Message, str], Part]) -> None:
        self._encode = encode
        self._known: dict[str, dict[int, tuple[Part, object]]] = {}

    def parts(self, messages: Iterable[Message], model: str) -> list[Part]:
        known = self._known.setdefault(model, {})
        entries = (known.get(id(message)) or self._learn(message, model) for message in messages)
        return [part for part, _ in entries if part.data]

    def _learn(self, message: Message, model: str) -> tuple[Part, object]:
        part, known, key = self._encode(message, model), self._known[model], id(message)
        try:
            known[key] = part, weakref.ref(message, lambda _: known.pop(key, None))
        except TypeError:  # A plain dict is from no log, and may yet change.
            return part, None
        return known[key]


def dumps(value: object) -> bytes:
    return _ENCODER.encode(value).encode(errors="replace")


def laid_over(fields: JsonObject, logged: JsonObject) -> JsonObject:
    """Put the fields that the log has over the others. Objects merge, and None changes nothing."""
    merged = dict(fields)
    for key, value in logged.items():
        if isinstance(value, dict) and isinstance(merged.get(key), dict):
            merged[key] = {**merged[key], **value}
        elif value is not None:
            merged[key] = value
    return merged


def document(fields: JsonObject, messages: Sequence[bytes], key: str = "messages") -> bytes:
    """A request body. Fields that are None are left out, and the history is copied only once."""
    head = dumps({name: value for name, value in fields.items() if value is not None})
    pieces = list(messages) or [b""]
    pieces[0] = head[:-1] + b',"%b":[' % key.encode() + pieces[0]
    pieces[-1] += b"]}"
    return b",".join(pieces)


def call_arguments(text: str) -> tuple[str, Any]:
    """A call's arguments as text and as an object. What a server could not parse becomes `{}`."""
    try:
        parsed = json.loads(text)
        mended = freeze(parsed)
    except (ValueError, RecursionError):
        return "{}", {}
    if not isinstance(parsed, dict):
        return "{}", {}
    if mended != parsed:  # It held a lone surrogate.
        text = _ENCODER.encode(mended)
    return text, mended


def identifier(text: str) -> str:
    """Spell a name that a model made up so that every provider accepts it."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", text)[:64] or "unnamed"


def call_id(logged: str, limit: int) -> str:
    """Another provider's id may be too long for this one, or hold characters that it refuses."""
    if len(logged) <= limit and identifier(logged) == logged:
        return logged
    return "call_" + hashlib.sha256(logged.encode()).hexdigest()[:24]


def result_text(content: Sequence[Block]) -> str:
    other = [block["type"] for block in content if block["type"] != "text"]
    if other:
        message = f"a tool result holds a block of type {other[0]!r}, and only text can be sent"
        raise CallFailed("UNSUPPORTED_CONTENT", message)
    text = text_of(content)
    return text if text.strip() else NO_OUTPUT
