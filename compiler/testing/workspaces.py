"""`tackroom test` for many profiles."""

from collections.abc import Awaitable, Callable, Hashable, Sequence
from pathlib import Path

from tackroom.runtime.errors import TackroomError

from ..model.diagnostics import Diagnostic, suggest
from ..project import Project, Workspace
from ..reports.results import Result, Results, Shared
from .scenarios import read_scenarios
from .snapshots import Judgement, run_scenarios

Judgements = list[Judgement]
Host = Callable[[Callable[[], Awaitable[Judgements]]], Judgements]  # It runs async work to its end.


def run_for_workspace(
    workspace: Workspace, names: Sequence[str], host: Host, *, update: bool
) -> Results[Judgements]:
    """A scenario that is named runs in the profiles that have it, and some profile must."""
    known: set[str] = set()

    def run_one(project: Project, result: Result[Judgements]) -> Judgements:
        own = read_scenarios(project.folder())
        known.update(own)
        wanted = [name for name in names if name in own]
        if names and not wanted:
            return []
        judgements = host(lambda: run_scenarios(project, wanted, update=update))
        result.diagnostics += [
            Diagnostic("TEST_FAILED", f"{judgement.name.removeprefix('_')} failed")
            for judgement in judgements
            if judgement.status == "failed"
        ]
        return [_for_all(each) for each in judgements] if workspace.listing else judgements

    results = workspace.each("Testing", run_one)
    for name in names:
        if name not in known and not results.failed:
            message = f"no profile has a tests/{name}.yml"
            raise TackroomError("UNKNOWN_SCENARIO", message, suggest(name, sorted(known)))
    return results


def shared_judgements(results: Results[Judgements]) -> list[Shared[Judgement]]:
    return results.share(lambda result: result.value or (), _meaning)


def _for_all(judgement: Judgement) -> Judgement:
    """Its last line says how to accept what happened."""
    ending = [
        line.replace("test --update`", "test --all --update`") for line in judgement.details[-1:]
    ]
    return judgement._replace(details=[*judgement.details[:-1], *ending])


def _meaning(judgement: Judgement, folder: Path) -> Hashable:
    """Two diffs are alike if they change the same lines, whatever stands around those."""
    changed = [line for line in judgement.details if not line.startswith((" ", "@@"))]
    return judgement.name, judgement.status, tuple(changed)
