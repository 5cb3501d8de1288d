"""The header and the events of a session, and the fields that each type of event needs."""

from collections.abc import Sequence
from typing import Any, NamedTuple, NotRequired, TypedDict

from ..errors import TackroomError
from ..values import JsonObject

VERSION = 1
SURFACE_TYPES = frozenset({"user/message", "assistant/message", "tool/result"})

_FIELDS = {
    "turn/start": "turn",
    "turn/end": "turn reason",
    "step/start": "turn step",
    "step/end": "turn step",
    "user/message": "id role content source",
    "request/header": "header reason",
    "request/sent": "turn step digest",
    "request/context": "provider model",
    "manifest/changed": "digest",
    "assistant/chunk": "turn step chunk",
    "assistant/message": "turn step message",
    "tool/call": "turn step callId name arguments",
    "tool/result": "turn step message",
    "tool/code-dispatch-start": "rootCallId parentCallId subCallId name arguments",
    "tool/code-dispatch": "rootCallId parentCallId subCallId name arguments isError content",
    "agent/inbox/spliced": "target start inserted",
    "approval/asked": "id toolName arguments",
    "approval/decided": "id outcome",
    "approval/policy": "policy",
    "permission/preset": "preset",
    "sandbox/mode": "mode",
    "compaction/start": "compactionId turn",
    "compaction/end": "compactionId turn",
    "compaction/prune": "shadowedRange shadowedSeqs shadowedTokenCount",
    "compaction/summary": "shadowedRange shadowedSeqs shadowedTokenCount compactionId summary",
    "llm/retry": "retryId turn step provider retry maxRetries delayMs failure",
    "llm/retry-started": "retryId turn step retry",
    "session/title": "title messageSeqs source",
    "session/title-llm-request": "",
    "subagent/descriptor": "version mode provider",
    "agent-preset/selected": "agentPreset",
    "session/end-seed": "",
}
REQUIRED_FIELDS = {kind: frozenset(names.split()) for kind, names in _FIELDS.items()}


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
