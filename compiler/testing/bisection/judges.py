"""The ways to try a mixture: a scenario's script, the real model, or a command."""

import asyncio
import contextlib
import os
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from tackroom.runtime import Distribution, TackroomError, finish

from ...dialects.compiled import Compiled
from ...locking.lockfile import lock_text
from ...project import Project
from ...sessions.entering import call
from ...sources.places import LOCK
from ..evaluation.running import Effort, side_by_side
from ..evaluation.trials import Trial, run_trial
from ..recording import Recording, record
from ..scenarios import Scenario

VARIABLE = "TACKROOM_MIXTURE"
_CANNOT_TELL = 125  # As for `git bisect run`.
_CANNOT_START = (126, 127)
_OUTPUT_LINES = 10


class Showing(NamedTuple):
    """How a mixture did. Its `rate` of passes is None if nothing can be told.

    It `is_broken` if it did not get as far as the task.
    """

    rate: float | None
    details: Sequence[str] = ()
    is_broken: bool = False


class Judge(Protocol):
    runs: int

    async def __call__(self, mixture: Compiled) -> Showing:
        """The good target is shown first, and then the bad one."""


class Scripted:
    """A scenario without `expect` also fails if its recording is not that of the good target."""

    runs = 1

    def __init__(self, project: Project, scenario: Scenario) -> None:
        self._project, self._scenario = project, scenario
        self._seen = 0
        self._expected: str | None = None  # The good target's recording, if that is compared.

    async def __call__(self, mixture: Compiled) -> Showing:
        self._seen += 1
        is_broken = False
        try:
            made = await call(self._project, record, _distribution(mixture), self._scenario)
        except TackroomError as error:
            made, is_broken = Recording("", [f"{error.code}: {error}"]), True
        details = [*made.faults, *made.unmet]
        if self._seen == 1 and not self._scenario.has_expectations:
            self._expected = made.text
        elif self._seen == 2 and details:  # The bad target has a fault, so that is looked for.
            self._expected = None
        if self._expected is not None and not details and made.text != self._expected:
            details = ["its snapshot differs from that of GOOD"]
        return Showing(0 if details else 1, details, is_broken)


class Live:
    def __init__(self, project: Project, scenario: Scenario, effort: Effort) -> None:
        self._project, self._scenario, self._effort = project, scenario, effort
        self.runs = effort.runs

    async def __call__(self, mixture: Compiled) -> Showing:
        distribution, effort = _distribution(mixture), self._effort
        trials: list[Trial] = []

        async def run_one(_: int) -> None:
            trial = await run_trial(self._project, distribution, self._scenario, effort.seconds)
            trials.append(trial)

        await side_by_side(run_one, range(effort.runs), effort.jobs)
        judged = [trial for trial in trials if trial.status != "error"]
        if not judged:
            is_broken = not any(trial.session for trial in trials)
            return Showing(0 if is_broken else None, trials[0].details, is_broken)
        failed = [trial for trial in judged if trial.status == "failed"]
        if not failed:
            return Showing(1)
        details = [*failed[0].details, f"see `tackroom session show {failed[0].session}`"]
        return Showing(1 - len(failed) / len(judged), details)


class Commanded:
    """The command runs where the user is, and is told of a folder with the mixture's lock."""

    def __init__(self, command: str, runs: int) -> None:
        self._command, self.runs = command, runs

    async def __call__(self, mixture: Compiled) -> Showing:
        held = mixture.distribution  # This puts its files in the store, where the lock finds them.
        with tempfile.TemporaryDirectory(prefix="tackroom-mixture-") as folder:
            Path(folder, LOCK).write_bytes(lock_text(mixture.lock).encode())
            endings = [await self._run(folder) for _ in range(self.runs)]
        del held
        told = [(code, lines) for code, lines in endings if code != _CANNOT_TELL]
        code, lines = next((each for each in told if each[0]), endings[0])
        details = [f"the command exited with {code}", *lines] if code else []
        if code in _CANNOT_START:
            raise TackroomError("SPAWN_FAILED", ": ".join(details), "check --run")
        return Showing(sum(not code for code, _ in told) / len(told) if told else None, details)

    async def _run(self, folder: str) -> tuple[int, list[str]]:
        with tempfile.TemporaryFile() as output:
            process = await asyncio.create_subprocess_shell(
                self._command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env={**os.environ, VARIABLE: folder},
                start_new_session=True,
            )
            try:
                code = await process.wait()
            except asyncio.CancelledError:
                with contextlib.suppress(ProcessLookupError):
                    if os.name == "posix":
                        os.killpg(process.pid, signal.SIGTERM)
                    else:
                        process.terminate()
                await finish(process.wait())
                raise
            output.seek(max(0, output.tell() - 2**12))
            return code, output.read().decode(errors="replace").splitlines()[-_OUTPUT_LINES:]


def _distribution(mixture: Compiled) -> Distribution:
    return mixture.distribution.situated(is_locked=True)
