"""The exact request of a step, with the layer behind each of its prompt sections and tools."""

import asyncio
import json
from collections.abc import Sequence

from tackroom.runtime import JsonObject, TackroomError
from tackroom.runtime.seams.sessions import Store
from tackroom.runtime.session import Request, Session

_BETWEEN_SECTIONS = "\n\n"


async def explain_request(session: Session, seq: int, store: Store) -> JsonObject:
    """Rebuild the request that the `request/sent` or the `compaction/start` at `seq` recorded.

    `verified` is None for a compaction's, of which the log has no digest.
    """
    event = session.events[seq] if seq < len(session.events) else None
    recipe = event.data.get("request") if event and event.type == "compaction/start" else None
    if not (event and (recipe or event.type == "request/sent")):
        raise TackroomError("NOT_FOUND", f"event {seq} of session {session.id} is not a request")
    before = await asyncio.to_thread(Session, session.header, session.events[:seq])
    changed, header = before.latest("manifest/changed"), before.latest("request/header")
    digest = changed.data["digest"] if changed else session.header["manifestDigest"]
    lock = await store.manifest(digest)
    rows = {row["id"]: row for row in json.loads(lock)["rows"]} if lock else {}
    logged = header.data if header else {}
    named = logged.get("rows", {})
    request = _summary_request(before, recipe) if recipe else before.request()
    return {
        "request": request._asdict(),
        "verified": None if recipe else before.request_digest() == event.data["digest"],
        "manifestDigest": digest,
        "sectionTexts": _split(request.system or "", logged.get("sectionLengths", ())),
        "origins": {
            part: [{**entry, **_origin(rows.get(entry["row"]))} for entry in named.get(part, ())]
            for part in ("sections", "tools")
        },
    }


def _summary_request(before: Session, recipe: JsonObject) -> Request:
    sent = (before.events[seq].data for seq in recipe["messageSeqs"])
    messages = [*(data.get("message", data) for data in sent), recipe["instruction"]]
    return before.request()._replace(config=recipe["config"], messages=messages)


def _split(system: str, lengths: Sequence[int]) -> list[str] | None:
    """The system text by section. None if the log does not say where they end."""
    texts, start = [], 0
    for length in lengths:
        texts.append(system[start : start + length])
        start += length + len(_BETWEEN_SECTIONS)
    return texts if _BETWEEN_SECTIONS.join(texts) == system else None


def _origin(row: JsonObject | None) -> JsonObject:
    if not row:
        return {}
    introduced = row["provenance"]["introduced_by"]
    edits = row["provenance"]["edits"]
    layers = dict.fromkeys(edit["layer"] for edit in edits if edit["op"] != "default")
    changed = [layer for layer in layers if layer != introduced["layer"]]
    return {"plugin": row["plugin"], **introduced, "changedBy": changed}
