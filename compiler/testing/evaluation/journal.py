"""Keeps each trial as it ends, so that an interrupted evaluation resumes."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from filelock import lock_descriptor

from tackroom.runtime import TackroomError
from tackroom.runtime.values import canonical, sha256, short

from .document import trial_of
from .results import Plan, Slot
from .trials import Trial


class Journal:
    """`trials` starts with those that an earlier attempt judged. Errors are tried again."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.trials: dict[Slot, Trial] = {}
        file.seek(0)
        for line in file:
            with contextlib.suppress(ValueError, TypeError):  # A kill may have torn it.
                slot, fields = json.loads(line)
                if (trial := trial_of(fields)).status != "error":
                    self.trials[Slot(*slot)] = trial

    def add(self, slot: Slot, trial: Trial) -> None:
        self.trials[slot] = trial
        self._file.write(b"\n" + canonical([slot, trial._asdict()]))
        self._file.flush()


@contextlib.contextmanager
def open_journal(home: Path, plan: Plan, seconds: float, *, fresh: bool) -> Iterator[Journal]:
    """It is named after all that decides the results, and removed if the block ends well."""
    path = home / "evaluations" / f"{short(sha256(canonical([plan, seconds])))}.jsonl"
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with path.open("a+b") as file:
        with contextlib.suppress(OSError):  # Some file systems have no locks.
            if not lock_descriptor(file.fileno(), blocking=False):
                message = "another process is running this very evaluation"
                raise TackroomError("EVAL_RUNNING", message, "wait for it, or split it by --shard")
        if fresh:
            file.truncate(0)
        yield Journal(file)
    path.unlink(missing_ok=True)
