"""Sessions as text for a person."""

import contextlib
import difflib
import time
from collections.abc import Iterator

from tackroom.runtime import Manifest, TackroomError
from tackroom.runtime.kit.transcript import (
    CallEnded,
    Entry,
    Input,
    ModelText,
    Replied,
    Retrying,
    Transcript,
    TurnEnded,
)
from tackroom.runtime.kit.usage import total_usage
from tackroom.runtime.seams.sessions import Store, Stored
from tackroom.runtime.session import Event, Header, Session
from tackroom.runtime.session.invariants import message_of
from tackroom.runtime.values import JsonObject, short

from ..locking.document import lock_of
from ..model.lock import Lock
from ..reports.text import count, paint, paint_layer, spell, table
from .records import manifests_of

_RESULT_LINES = 6


def summary(header: Header) -> list[str]:
    started = time.strftime("%Y-%m-%d %H:%M", time.localtime(header["createdAt"] / 1000))
    parent = header.get("parentSession")
    origin = f"{header.get('origin', 'fork')} of {parent[-8:]}" if parent else "-"
    cells = [started, short(header["manifestDigest"]), origin, header.get("cwd", "")]
    return [paint(header["id"], "name"), *map(paint, cells)]


async def describe(session: Session, store: Store) -> JsonObject:
    """The header, the manifests that ran, and what lies behind the latest request."""
    digests = manifests_of(Stored(session.header, session.events))
    locks = {digest: await _kept_lock(store, digest) for digest in digests}
    latest = session.latest("request/header")
    sent = session.latest("request/sent")
    before_sent = session.events[: sent.seq if sent else 0]
    ran = locks[manifests_of(Stored(session.header, before_sent))[-1]]
    provenances = {row.id: row.provenance for row in ran.rows} if ran else {}

    def traced(part: JsonObject) -> JsonObject:
        if not (provenance := provenances.get(part["row"])):
            return {**part, "layer": None, "file": None, "changed_by": []}
        first = provenance.introduced_by
        layers = dict.fromkeys(edit.layer for edit in provenance.edits if edit.op != "default")
        changed_by = [layer for layer in layers if layer != first.layer]
        return {**part, **first._asdict(), "changed_by": changed_by}

    behind = latest.data.get("rows", {}) if latest else {}
    title = session.latest("session/title")
    return {
        **session.header,
        "title": title.data["title"] if title else None,
        "turns": session.turns,
        "usage": total_usage(session.events),
        "manifests": [
            {"digest": digest, "name": lock and lock.name, "version": lock and lock.version}
            for digest, lock in locks.items()
        ],
        "model": latest.data["header"]["config"] if latest else None,
        "sections": [traced(part) for part in behind.get("sections", ())],
        "tools": [traced(part) for part in behind.get("tools", ())],
        "messages": [message_of(event) for event in session.events if event.surface_op == "append"],
    }


async def _kept_lock(store: Store, digest: str) -> Lock | None:
    text = await store.manifest(digest)
    with contextlib.suppress(TackroomError):  # The transcript is of use without it.
        return lock_of(Manifest.parse(text)) if text else None
    return None


def overview(described: JsonObject) -> Iterator[str]:
    model = described["model"]
    facts = [
        ("title", described["title"]),
        ("folder", described.get("cwd")),
        *(
            ("manifest", f"{m['name']} {m['version']} {m['digest']}")
            for m in described["manifests"]
        ),
        ("model", model and f"{model['provider']} {model['model']}"),
        (
            "tokens",
            ", ".join(f"{n:,} {k.removesuffix('Tokens')}" for k, n in described["usage"].items()),
        ),
    ]
    yield paint(f"Session {described['id']}", "name")
    yield from table(
        [[paint(key, "dim"), paint(value)] for key, value in facts if value], indent="  "
    )
    parts = [
        [
            kind,
            paint(p["name"]),
            paint(p["row"]),
            paint_layer(p["layer"] or "?"),
            paint(", ".join(p["changed_by"])),
        ]
        for kind, key in (("prompt", "sections"), ("tool", "tools"))
        for p in described[key]
    ]
    if parts:
        yield from ("", *table(parts, ("", "NAME", "ROW", "INTRODUCED BY", "CHANGED BY"), "  "))


def transcript(session: Session) -> Iterator[str]:
    """Every appended message, those that compaction has since hidden too."""
    if session.latest("manifest/changed"):
        yield from _under(session.header["manifestDigest"])
    for entry in Transcript().replay(session.events):
        yield from _entry(entry)
    if session.open_turn:
        yield f"  {paint('open', 'warning')}: it is still running, or it crashed and can be resumed"


def _entry(entry: Entry) -> Iterator[str]:
    match entry:
        case Input(plugin=None):
            yield from _said("user", entry.text, "name")
        case Input(plugin=str(plugin)):
            yield from _said(plugin, entry.text, "dim", _RESULT_LINES)
        case ModelText(kind="reasoning"):
            yield from _said("thinks", entry.text, "dim")
        case ModelText():
            yield from _said("assistant", entry.text, "name")
        case Replied():
            for call in entry.calls:
                yield from _said("call", f"{call['name']} {call['arguments']}", "note", 1)
        case CallEnded():
            yield from _said("result", entry.text, "error" if entry.error else "dim", _RESULT_LINES)
        case Retrying(failure=failure):
            yield from _said("retry", f"{failure['code']}: {failure['message']}", "warning")
        case TurnEnded(failure=cause):
            why = f": {cause['code']}: {cause['message']}" if cause else ""
            ending = paint(entry.kind + why, "good" if entry.kind == "completed" else "warning")
            yield f"  {ending} {paint(f'(event {entry.event.seq})', 'dim')}"
        case Event(type="turn/start", data=data):
            yield from ("", paint(f"Turn {data['turn']}", "name"))
        case Event(type="manifest/changed", data=data):
            yield from _under(data["digest"])
        case Event(type="approval/decided", data=data):
            yield from _said("approval", data["outcome"], "warning")
        case Event(type="compaction/summary", data=data):
            yield from _said("compacted", count(len(data["shadowedSeqs"]), "message"), "note")


def _under(digest: str) -> Iterator[str]:
    yield from ("", paint(f"From here on under the manifest {short(digest)}", "note"))


def _said(who: str, text: str, style: str, limit: int | None = None) -> Iterator[str]:
    lines = text.rstrip().split("\n")
    if limit:
        hidden = [f"... {count(len(lines) - limit, 'more line')}"] if len(lines) > limit else []
        lines = [line if len(line) < 200 else line[:200] + "..." for line in lines[:limit]] + hidden
    for index, line in enumerate(lines):
        yield f"  {paint((who if index == 0 else '').ljust(9), style)}  {paint(line)}"


def replayed(outcome: JsonObject) -> Iterator[str]:
    if not (difference := outcome["difference"]):
        yield f"{paint('Identical:', 'good')} {count(outcome['matched'], 'request')}"
        return
    place = f"turn {difference['turn']}, step {difference['step']}, at {difference['path']}"
    yield f"{paint('Differs', 'error')} in {paint(place)}, after {outcome['matched']} identical"
    sides = [difference["recorded"], difference["replayed"]]
    old, new = [(side if isinstance(side, str) else spell(side, 400)).split("\n") for side in sides]
    for line in difflib.unified_diff(old, new, "recorded", "replayed", lineterm="", n=2):
        yield paint(line, {"+": "added", "-": "removed"}.get(line[0], "dim"))
