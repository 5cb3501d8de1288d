"""The files of installed packages, without what would differ from machine to machine."""

import stat
from pathlib import Path
from typing import NamedTuple

from ..sources.packages import pypi

# What an installer adds of its own, with this machine's paths or times in it.
_TRACES = ("INSTALLER", "REQUESTED", "direct_url.json", "uv_cache.json")


class Carried(NamedTuple):
    """A file of a package."""

    data: bytes
    is_executable: bool


def installed_files(folder: Path) -> dict[str, Carried]:
    files = {}
    for path in folder.rglob("*"):
        parts = path.relative_to(folder).parts
        is_trace = path.parent.name.endswith(".dist-info") and path.name in _TRACES
        is_made_here = parts[0].startswith(".") or "__pycache__" in parts
        if path.is_file() and not (path.is_symlink() or is_trace or is_made_here):
            data = _without_this_machine(parts, path.read_bytes())
            files["/".join(parts)] = Carried(data, bool(path.stat().st_mode & stat.S_IXUSR))
    return files


def _without_this_machine(parts: tuple[str, ...], data: bytes) -> bytes:
    """A script names this Python. A record is needed only to say which scripts a package has."""
    if parts[0] == "bin":
        return pypi.PYTHON_SHEBANG.sub(b"#!python", data)
    if parts[0].endswith(".dist-info") and parts[1:] == ("RECORD",):
        paths = sorted(line.partition(b",")[0] for line in data.splitlines())
        return b"".join(path + b",,\n" for path in paths if path.startswith(b"bin/"))
    return data
