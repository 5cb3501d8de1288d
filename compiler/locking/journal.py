"""Changes several files as one step. If the process dies, the next command finishes the step.

The journal lives in the home, where a cloned repository cannot plant one.
"""

import base64
import json
from collections.abc import Sequence
from pathlib import Path

from tackroom.runtime.values import sha256

from ..sources.files import write_atomically
from .history import Files, Generation, History, decode_files, encode_files, key_of, locked_home


def commit(history: History, files: Files, generations: Sequence[Generation]) -> None:
    """Write or delete files of the profile, and add generations. The caller holds the home."""
    journal = {
        "files": encode_files(files),
        "before": {name: _state(history.root / name) for name in files},
        "generations": {g.number: base64.b64encode(g.to_bytes()).decode() for g in generations},
    }
    write_atomically(_path(history.root, history.home), json.dumps(journal).encode(), mode=0o600)
    _finish(history)


def finish_pending(root: Path, home: Path) -> bool:
    if not _path(root, home).exists():
        return False
    with locked_home(home):
        if pending := _path(root, home).exists():
            _finish(History(root, home))
        return pending


def _finish(history: History) -> None:
    path = _path(history.root, history.home)
    journal = json.loads(path.read_bytes())
    for number, text in journal["generations"].items():
        write_atomically(history.path(int(number)), base64.b64decode(text), mode=0o600)
    # Deletions come first, in case a folder takes a file's place.
    for name, data in sorted(
        decode_files(journal["files"]).items(), key=lambda f: f[1] is not None
    ):
        file = history.root / name
        state = _state(file)
        if state not in (None, journal["before"][name], None if data is None else sha256(data)):
            file.replace(file.with_name(f"{file.name}.edited~"))  # It was edited since the crash.
        if data is not None:
            if file.is_dir():
                _prune(file)
            write_atomically(file, data)
            if state is None and data.startswith(b"#!"):
                file.chmod(0o755)
        elif file.is_file():
            file.unlink()
    path.unlink()


def _prune(folder: Path) -> None:
    """Remove a folder that holds only empty folders."""
    for inner in sorted(folder.rglob("*"), reverse=True):
        inner.rmdir()
    folder.rmdir()


def _state(file: Path) -> str | None:
    return sha256(file.read_bytes()) if file.is_file() else None


def _path(root: Path, home: Path) -> Path:
    return home / "journals" / f"{key_of(root)}.json"
