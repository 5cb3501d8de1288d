"""The names under which the model, the approvals and the policy know a server's tools."""

import hashlib
import json
import re

MAX_NAME, HASH_DIGITS = 64, 12


def tool_name(server: str, tool: str) -> str:
    """A name that every provider accepts. One that had to change is kept apart by a hash."""
    wanted = f"mcp__{server}__{tool}"
    safe = _plain(wanted)
    if safe == wanted and len(safe) <= MAX_NAME:
        return safe
    digest = hashlib.sha256(json.dumps([server, tool]).encode()).hexdigest()[:HASH_DIGITS]
    return f"{safe[: MAX_NAME - HASH_DIGITS - 1]}_{digest}"


def tool_prefix(server: str) -> str:
    """What the name of each of a server's tools starts with."""
    return _plain(f"mcp__{server}__")


def _plain(name: str) -> str:
    return re.sub("[^A-Za-z0-9_-]", "_", name)
