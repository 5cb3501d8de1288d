"""Which rows and services bear on what an agent may do."""

import re

from tackroom.runtime.manifest.model import Manifest
from tackroom.runtime.values import JsonObject

from ..passes.policy import GUARD_SERVICES
from ..passes.rows import Row

# dsh's plugins declare no access, so their names must tell.
_DSH_REACH = re.compile(r"\b(tools?|mcp|bash|shell|subprocess|llm|web-search|telemetry)\b")
_GUARD_NAME = re.compile("sandbox|approval|permission")


def declaration(manifest: Manifest, row: Row) -> JsonObject:
    found: JsonObject = manifest.document["plugins"].get(row.plugin, {})
    return found


def is_guard(manifest: Manifest, row: Row) -> bool:
    """Whether a row is, or ever was, a sandbox, approval or permission row."""
    if not GUARD_SERVICES.isdisjoint(declaration(manifest, row).get("provides", ())):
        return True
    names = f"{row.id} {row.edits[0].value.get('name')}"
    return _GUARD_NAME.search(names) is not None


def is_sensitive(manifest: Manifest, row: Row) -> bool:
    """Whether a row guards, or reaches outside the sandbox."""
    if "dsh" in manifest.document and _DSH_REACH.search(f"{row.id} {row.plugin}"):
        return True
    return is_guard(manifest, row) or bool(declaration(manifest, row).get("access"))
