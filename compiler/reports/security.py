"""Which rows and services bear on what an agent may do."""

import re

from tackroom.runtime.manifest.model import Manifest
from tackroom.runtime.values import JsonObject

from ..passes.rows import Row

GUARD_SERVICES = frozenset({"approval", "permissions", "sandbox"})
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
    return is_guard(manifest, row) or bool(declaration(manifest, row).get("access"))
