"""Changes several files as one step. If the process dies, the next command finishes the step.

The journal lives in the home, where a cloned repository cannot plant one.
"""

import contextlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.values import sha256

from ..sources.files import write_atomically
from .history import Files, Generation, History, key_of, locked_home
from .stored import dump_record, load_record


class _Journal(NamedTuple):
    """`before` has the digest that each file had, and `generations` are to be added by number."""

    files: Files
    before: Mapping[str, str | None]
    generations: Mapping[str, bytes]


class Step(NamedTuple):
    """The files of one profile to write or delete, and the generations to add."""

    history: History
    files: Files
    generations: Sequence[Generation]


def commit(steps: Sequence[Step]) -> None:
    """No file changes until every step has its journal. The caller holds the home."""
    journals = []
    with contextlib.ExitStack() as on_failure:
        for history, files, generations in steps:
            journal = _Journal(
                files=files,
                before={name: _digest(history.root / name) for name in files},
                generations={str(each.number): each.to_bytes() for each in generations},
            )
            write_atomically(_path(history), dump_record(journal._asdict()), mode=0o600)
            on_failure.callback(_path(history).unlink)
            journals.append((journal, history))
        on_failure.pop_all()
    for journal, history in journals:
        _carry_out(journal, history)


def finish_pending(history: History) -> bool:
    """Finish a step that was interrupted, and say whether there was one."""
    path = _path(history)
    if not path.exists():
        return False
    with locked_home(history.home):
        if not path.exists():  # Another command has finished it meanwhile.
            return False
        _carry_out(_read(path), history)
    return True


def _read(path: Path) -> _Journal:
    try:
        return load_record(json.loads(path.read_bytes()), _Journal)
    except (ValueError, TypeError):
        message = f"{path} is damaged, so the rollback that it records cannot be finished"
        hint = "delete that file, and see with `tackroom lock --check` whether the profile is whole"
        raise TackroomError("HISTORY_CORRUPT", message, hint) from None


def _carry_out(journal: _Journal, history: History) -> None:
    for number, generation in journal.generations.items():
        write_atomically(history.path(int(number)), generation, mode=0o600)
    # Deletions come first, in case a folder takes a file's place.
    for name in sorted(journal.files, key=lambda name: journal.files[name] is not None):
        _put(history.root / name, journal.files[name], journal.before[name])
    _path(history).unlink()


def _put(file: Path, data: bytes | None, digest_before: str | None) -> None:
    digest = _digest(file)
    digest_after = None if data is None else sha256(data)
    if digest not in (None, digest_before, digest_after):  # It was edited since the crash.
        file.replace(file.with_name(f"{file.name}.edited~"))
    if data is None:
        if file.is_file():
            file.unlink()
        return
    if file.is_dir():
        _prune(file)
    write_atomically(file, data)
    if digest is None and data.startswith(b"#!"):
        file.chmod(0o755)


def _prune(folder: Path) -> None:
    """Remove a folder that holds only empty folders."""
    for inner in sorted(folder.rglob("*"), reverse=True):
        inner.rmdir()
    folder.rmdir()


def _digest(file: Path) -> str | None:
    return sha256(file.read_bytes()) if file.is_file() else None


def _path(history: History) -> Path:
    return history.home / "journals" / f"{key_of(history.root)}.json"
