"""The header and the events of a session, and the fields that each type of event needs."""

import os
import time
from collections.abc import Sequence
from typing import Any, NamedTuple, NotRequired, TypedDict, cast

from ..errors import TackroomError
from ..values import JsonObject

VERSION = 1
SURFACE_TYPES = frozenset({"user/message", "assistant/message", "tool/result"})

REQUIRED_FIELDS: dict[str, frozenset[str]] = {
    "turn/start": frozenset({"turn"}),
    "turn/end": frozenset({"turn", "reason"}),
    "step/start": frozenset({"turn", "step"}),
    "step/end": frozenset({"turn", "step"}),
    "user/message": frozenset({"id", "role", "content", "source"}),
    "request/header": frozenset({"header", "reason"}),
    "request/sent": frozenset({"turn", "step", "digest"}),
    "request/context": frozenset({"provider", "model"}),
    "manifest/changed": frozenset({"digest"}),
    "assistant/chunk": frozenset({"turn", "step", "chunk"}),
    "assistant/message": frozenset({"turn", "step", "message"}),
    "tool/call": frozenset({"turn", "step", "callId", "name", "arguments"}),
    "tool/result": frozenset({"turn", "step", "message"}),
    "tool/code-dispatch-start": frozenset(
        {"rootCallId", "parentCallId", "subCallId", "name", "arguments"}
    ),
    "tool/code-dispatch": frozenset(
        {"rootCallId", "parentCallId", "subCallId", "name", "arguments", "isError", "content"}
    ),
    "agent/inbox/spliced": frozenset({"target", "start", "inserted"}),
    "approval/asked": frozenset({"id", "toolName", "arguments"}),
    "approval/decided": frozenset({"id", "outcome"}),
    "approval/policy": frozenset({"policy"}),
    "permission/preset": frozenset({"preset"}),
    "sandbox/mode": frozenset({"mode"}),
    "compaction/start": frozenset({"compactionId", "turn"}),
    "compaction/end": frozenset({"compactionId", "turn"}),
    "compaction/prune": frozenset({"shadowedRange", "shadowedSeqs", "shadowedTokenCount"}),
    "compaction/summary": frozenset(
        {"shadowedRange", "shadowedSeqs", "shadowedTokenCount", "compactionId", "summary"}
    ),
    "llm/retry": frozenset(
        {"retryId", "turn", "step", "provider", "retry", "maxRetries", "delayMs", "failure"}
    ),
    "llm/retry-started": frozenset({"retryId", "turn", "step", "retry"}),
    "session/title": frozenset({"title", "messageSeqs", "source"}),
    "session/title-llm-request": frozenset(),
    "subagent/descriptor": frozenset({"version", "mode", "provider"}),
    "agent-preset/selected": frozenset({"agentPreset"}),
    "session/end-seed": frozenset(),
}


class Header(TypedDict):
    version: int
    id: str
    createdAt: int
    manifestDigest: str
    delegationDepth: int
    cwd: NotRequired[str]
    parentSession: NotRequired[str]
    seedLength: NotRequired[int]
    origin: NotRequired[str]
    agentPreset: NotRequired[str]


def new_header(manifest_digest: str, **fields: Any) -> Header:
    """The header of a session that begins now, with a new id. Fields that are None are left out."""
    header = {
        "version": VERSION,
        "id": f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(4).hex()}",
        "createdAt": time.time_ns() // 1_000_000,
        "manifestDigest": manifest_digest,
        "cwd": None,
        "delegationDepth": 0,
        **fields,
    }
    return cast(Header, {key: value for key, value in header.items() if value is not None})


class Event(NamedTuple):
    """One entry of the log. `seq` is its position; `time` (epoch ms) orders nothing."""

    type: str
    seq: int
    time: int
    data: JsonObject
    surface_op: str | JsonObject | None = None
    sources: Sequence[int] | None = None
    ignorable: bool = False

    def to_json(self) -> dict[str, Any]:
        stored = {"type": self.type, "seq": self.seq, "time": self.time, "data": self.data}
        if self.surface_op is not None:
            stored["surfaceOp"] = self.surface_op
        if self.sources is not None:
            stored["sourceEventSeqs"] = self.sources
        if self.ignorable:
            stored["ignorable"] = True
        return stored

    @classmethod
    def from_json(cls, stored: Any) -> "Event":
        """Undo `to_json`, or raise `SESSION_CORRUPT`."""
        try:
            return cls(
                stored["type"],
                stored["seq"],
                stored["time"],
                stored["data"],
                stored.get("surfaceOp"),
                stored.get("sourceEventSeqs"),
                stored.get("ignorable", False),
            )
        except (KeyError, TypeError):
            raise TackroomError("SESSION_CORRUPT", "a stored line is not an event") from None
