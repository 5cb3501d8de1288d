"""Writes files in many folders as one step: all of them, or none.

Each file is first staged beside its place, where a full disk or a read-only folder shows itself.
Then the step is decided, and the files are renamed into place. A plan in the home tells the next
command what to do if the process dies: discard what was staged or, once decided, finish.
"""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.values import sha256

from ..sources.files import write_atomically
from ..sources.places import BATCH
from .history import locked_home
from .stored import dump_record, load_record


class _Plan(NamedTuple):
    """`before` has the digest that each file had, by its path. `mark` names the staged files."""

    mark: str
    before: dict[str, str | None]
    is_decided: bool

    def staged(self, file: Path) -> Path:
        return file.with_name(f".staged-{self.mark}.{file.name}")


class Batch:
    """The caller holds the home. With None for that, no plan is kept, and a kill is not mended."""

    def __init__(self, home: Path | None) -> None:
        self._plan_path = home / BATCH if home else None
        self._files: dict[Path, tuple[bytes, int | None]] = {}
        if self._plan_path and self._plan_path.exists():  # Its process died a moment ago.
            _finish(self._plan_path)

    def add(self, path: Path, data: bytes, *, mode: int | None = None) -> None:
        """Like `write_atomically`, but nothing is written until `commit`."""
        self._files[Path(os.path.realpath(path))] = data, mode

    def commit(self) -> None:
        """A failure, or Ctrl-C, leaves every file as it was."""
        if not self._files:
            return
        old = {file: _read(file) for file in self._files}
        before = {str(file): _digest(data) for file, data in old.items()}
        plan = _Plan(os.urandom(4).hex(), before, is_decided=False)
        self._save(plan)
        try:
            self._stage(plan)
            self._save(plan._replace(is_decided=True))
        except BaseException:
            self._abandon(plan)
            raise
        try:
            for file in self._files:
                with _writing(file):
                    plan.staged(file).replace(file)
        except BaseException:
            _put_back(plan, old)  # If this fails too, the plan stays for the next command.
            self._abandon(plan)
            raise
        self._forget()

    def _stage(self, plan: _Plan) -> None:
        for file, (data, mode) in self._files.items():
            with _writing(file):
                write_atomically(plan.staged(file), data, mode=mode)
                if mode is None and file.is_file():
                    plan.staged(file).chmod(file.stat().st_mode)

    def _abandon(self, plan: _Plan) -> None:
        self._forget()  # First, so that no later command finishes what is half discarded.
        _discard(plan)

    def _save(self, plan: _Plan) -> None:
        if self._plan_path:
            write_atomically(self._plan_path, dump_record(plan._asdict()), mode=0o600)

    def _forget(self) -> None:
        if self._plan_path:
            self._plan_path.unlink()


def finish_batch(home: Path) -> bool:
    """Clear up after a step that was interrupted. Says whether that wrote its files."""
    path = home / BATCH
    if not os.path.exists(path):
        return False
    with locked_home(home):
        return path.exists() and _finish(path)  # Its own process may have finished it meanwhile.


def _finish(path: Path) -> bool:
    way_out = f"delete {path}, and run `tackroom lock --all` again"
    try:
        plan = load_record(json.loads(path.read_bytes()), _Plan)
    except (ValueError, TypeError):
        raise TackroomError("HISTORY_CORRUPT", f"{path} is damaged", way_out) from None
    for name, before in plan.before.items() if plan.is_decided else ():
        file = Path(name)
        try:
            # A file that has changed since, as by a checkout, is left alone.
            if plan.staged(file).exists() and _digest(_read(file)) in (before, None):
                plan.staged(file).replace(file)
        except OSError as error:
            message = f"an interrupted `lock` cannot be finished: {file}: {error.strerror}"
            raise TackroomError("IO_ERROR", message, f"mend that; or {way_out}") from None
    _discard(plan)
    path.unlink()
    return plan.is_decided


def _discard(plan: _Plan) -> None:
    for name in plan.before:
        with contextlib.suppress(OSError):
            plan.staged(Path(name)).unlink()


def _put_back(plan: _Plan, old: dict[Path, bytes | None]) -> None:
    """Each new file is staged again, so that the step can still be finished after a kill here."""
    for file, data in old.items():
        if not plan.staged(file).exists():
            file.replace(plan.staged(file))
            if data is not None:
                write_atomically(file, data)
                file.chmod(plan.staged(file).stat().st_mode)


@contextlib.contextmanager
def _writing(file: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"cannot write {file}: {error.strerror}; no lock was changed"
        hint = "check the path, its permissions and the disk"
        raise TackroomError("IO_ERROR", message, hint) from None


def _read(file: Path) -> bytes | None:
    return file.read_bytes() if file.is_file() else None


def _digest(data: bytes | None) -> str | None:
    return None if data is None else sha256(data)
