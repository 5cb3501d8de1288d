"""One rollback of many profiles, which may share files."""

import os
import time
from collections.abc import Sequence
from pathlib import Path

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import normalise

from ..locking.history import History
from ..locking.journal import commit
from ..reading.text import nearby
from ..reports.results import Result
from .core import Project, UsageError
from .kept import Kept
from .past import Plan, Restored
from .revisions import locked_at
from .sharing import sharing_note

_NOTE = "rollback of all"


class Together:
    """Gathers a plan for each profile, and then carries them all out. The caller holds the home."""

    def __init__(
        self, places: Sequence[Path], home: Path, target: str | None, *, with_bundles: bool
    ) -> None:
        self._home, self._target, self._with_bundles = home, target, with_bundles
        self._plans: list[Plan] = []
        self._wanted: dict[str, tuple[bytes | None, str]] = {}
        # The generations of one such rollback have one time, which tells them from another's.
        self._times: dict[Path, int] = {}
        for place in places:
            latest = History(place, home).latest()
            if latest and latest.note.startswith(_NOTE):
                self._times[place] = latest.time
        self._last = max(self._times.values(), default=0)
        if not target and not self._times:
            raise UsageError("there is no `rollback --all` to undo: name git:REV or a pin")
        is_pin = any(Kept(place, home).pin_path(target).is_file() for place in places if target)
        if target and not target.startswith("git:") and ("/" in target or not is_pin):
            raise UsageError(f"several profiles go back to git:REV or to a pin, and not {target}")

    def plan(self, project: Project, result: Result[Restored]) -> Restored:
        target = self._target
        if reason := self._why_left_out(project):
            result.notes.append(reason)
            return Restored(target or "", None, False, [], [reason], [], None)
        plan = project.plan_rollback(target, with_bundles=self._with_bundles, with_inherited=True)
        self._claim_files(plan, result.path)
        self._plans.append(plan)
        restored = plan.restored(dry_run=True)
        result.changes += restored.changes
        result.notes += plan.notes
        return restored

    def finish(self, results: Sequence[Result[Restored]], *, dry_run: bool) -> None:
        plans = [plan for plan in self._plans if plan.rollback.files]
        paths = [path for plan in plans for path in plan.paths]
        note = sharing_note(paths, [plan.history.root for plan in self._plans], self._home)
        for result in results:
            result.value = result.value and result.value._replace(dry_run=dry_run)
            if note and result.value and result.value.files:
                result.notes.append(note)
        if dry_run:
            return
        steps, now = [], max(int(time.time()), self._last + 1)
        for plan in plans:
            step, _ = plan.rollback.step(f"{_NOTE} to {plan.rollback.label}")
            steps.append(
                step._replace(generations=[g._replace(time=now) for g in step.generations])
            )
        commit(steps)

    def _why_left_out(self, project: Project) -> str | None:
        target, folder = self._target, project.folder()
        if not target:
            if self._times.get(folder) != self._last:
                return "left alone, as the last `rollback --all` is not its last change"
        elif target.startswith("git:"):
            if "." not in locked_at(folder, target.removeprefix("git:")):
                return f"left alone, as it had no lock at {target}"
        elif not Kept(folder, self._home).pin_path(target).is_file():
            hint = "name the profiles that have it with -p, or use git:REV"
            raise TackroomError("UNKNOWN_TARGET", f"there is no pin {target}", hint)
        return None

    def _claim_files(self, plan: Plan, profile: str) -> None:
        """Pins of one name may be from different times."""
        for name, data in plan.rollback.wanted.items():
            path = os.path.realpath(plan.history.root / name)
            claimed, first = self._wanted.setdefault(path, (data, profile))
            if normalise(claimed or b"") != normalise(data or b""):
                message = f"{nearby(Path(path))} would have to be other than {first} needs it"
                hint = "choose a state that all were locked in together, such as git:REV"
                raise TackroomError("ROLLBACK_CONFLICT", message, hint)
