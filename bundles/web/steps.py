"""The exact request of a step, with the layer behind each of its prompt sections and tools."""

import asyncio
import json

from tackroom.runtime import JsonObject, TackroomError
from tackroom.runtime.seams.sessions import Store
from tackroom.runtime.session import Session


async def explain_request(session: Session, seq: int, store: Store) -> JsonObject:
    """Rebuild the request that the `request/sent` at `seq` recorded."""
    if seq >= len(session.events) or session.events[seq].type != "request/sent":
        raise TackroomError("NOT_FOUND", f"event {seq} of session {session.id} is not a request")
    before = await asyncio.to_thread(Session, session.header, session.events[:seq])
    changed, header = before.latest("manifest/changed"), before.latest("request/header")
    digest = changed.data["digest"] if changed else session.header["manifestDigest"]
    lock = await store.manifest(digest)
    rows = {row["id"]: row for row in json.loads(lock)["rows"]} if lock else {}
    named = header.data.get("rows", {}) if header else {}
    return {
        "request": before.request()._asdict(),
        "verified": before.request_digest() == session.events[seq].data["digest"],
        "manifestDigest": digest,
        "origins": {
            part: [{**entry, **_origin(rows.get(entry["row"]))} for entry in named.get(part, ())]
            for part in ("sections", "tools")
        },
    }


def _origin(row: JsonObject | None) -> JsonObject:
    if not row:
        return {}
    introduced = row["provenance"]["introduced_by"]
    edits = row["provenance"]["edits"]
    layers = dict.fromkeys(edit["layer"] for edit in edits if edit["op"] != "default")
    changed = [layer for layer in layers if layer != introduced["layer"]]
    return {"plugin": row["plugin"], **introduced, "changedBy": changed}
