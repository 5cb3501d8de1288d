"""Explains why a server that runs by hand may not start from the copy that `!path` gives."""

from collections.abc import Mapping
from typing import Any


def advice_on_copy(config: Mapping[str, Any]) -> str:
    """What to add to a failed start. `config` is the row's, with its references unresolved."""
    for value in (config.get("command"), *config.get("args", ()), config.get("cwd")):
        if isinstance(value, Mapping) and "$path" in value:
            return (
                f"; `!path {value['$path'].rpartition(':')[2]}` is a copy, without node_modules,"
                " dot-files or its neighbours: if the server needs those, install it and give its"
                " command, or name it with `!cwd` or `!env`"
            )
    return ""
