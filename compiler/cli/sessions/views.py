"""Sessions as text for a person."""

import difflib
import json
import time
from collections.abc import Iterator

from tackroom.runtime.seams.sessions import Store, Stored
from tackroom.runtime.session import Header, Session, text_of
from tackroom.runtime.session.invariants import message_of
from tackroom.runtime.values import JsonObject, short

from ...reports.text import count, paint, paint_layer, spell, table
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
    documents = {digest: json.loads(await store.manifest(digest) or "{}") for digest in digests}
    latest = session.latest("request/header")
    ran = manifests_of(Stored(session.header, session.events[: latest.seq if latest else 0]))[-1]
    rows = {row["id"]: row for row in documents[ran].get("rows", ())}

    def traced(part: JsonObject) -> JsonObject:
        provenance = rows.get(part["row"], {}).get("provenance", {})
        first = provenance.get("introduced_by", {"layer": None, "file": None})
        layers = {e["layer"]: None for e in provenance.get("edits", ()) if e["op"] != "default"}
        return {**part, **first, "changed_by": [name for name in layers if name != first["layer"]]}

    usage: dict[str, int] = {}
    for event in session.events:
        if event.type == "assistant/message":
            for key, tokens in event.data.get("usage", {}).items():
                usage[key] = usage.get(key, 0) + tokens
    behind, title = latest.data.get("rows", {}) if latest else {}, session.latest("session/title")
    return {
        **session.header,
        "title": title.data["title"] if title else None,
        "turns": session.turns,
        "usage": usage,
        "manifests": [
            {"digest": digest, "name": found.get("name"), "version": found.get("version")}
            for digest, found in documents.items()
        ],
        "model": latest.data["header"]["config"] if latest else None,
        "sections": [traced(part) for part in behind.get("sections", ())],
        "tools": [traced(part) for part in behind.get("tools", ())],
        "messages": [message_of(event) for event in session.events if event.surface_op == "append"],
    }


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
    for event in session.events:
        data = event.data
        if event.type == "turn/start":
            yield from ("", paint(f"Turn {data['turn']}", "name"))
        elif event.type == "turn/end":
            failure = data["reason"].get("failure")
            why = f": {failure['code']}: {failure['message']}" if failure else ""
            style = "good" if data["reason"]["kind"] == "completed" else "warning"
            seq = paint(f"(event {event.seq})", "dim")
            yield f"  {paint(data['reason']['kind'] + why, style)} {seq}"
        elif event.type == "llm/retry":
            yield from _said(
                "retry", f"{data['failure']['code']}: {data['failure']['message']}", "warning"
            )
        elif event.type == "approval/decided":
            yield from _said("approval", data["outcome"], "warning")
        elif event.type == "compaction/summary":
            yield from _said("compacted", count(len(data["shadowedSeqs"]), "message"), "note")
        elif event.surface_op == "append":
            yield from _blocks(message_of(event))
    if session.open_turn:
        yield f"  {paint('open', 'warning')}: it is still running, or it crashed and can be resumed"


def _blocks(message: JsonObject) -> Iterator[str]:
    source = message["source"]
    for block in message["content"]:
        if block["type"] == "tool-call":
            yield from _said("call", f"{block['name']} {block['arguments']}", "note", 1)
        elif block["type"] == "tool-result":
            style = "error" if block.get("isError") else "dim"
            yield from _said("result", text_of([block]), style, _RESULT_LINES)
        elif block["type"] == "reasoning":
            yield from _said("thinks", block["text"], "dim")
        elif source["kind"] == "plugin":
            yield from _said(source.get("plugin", "plugin"), block["text"], "dim", _RESULT_LINES)
        else:
            yield from _said(message["role"], block["text"], "name")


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
