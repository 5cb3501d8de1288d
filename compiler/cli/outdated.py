"""`outdated`."""

import click

from ..project import Project, Workspace
from ..reports.results import Result
from ..reports.versions import Outdated, many_outdated_text, outdated_text
from .many import show_report
from .options import Chosen, chooses, example
from .output import note, show, show_json


def _for_many(workspace: Workspace, form: str) -> bool:
    def of_one(project: Project, result: Result[Outdated]) -> Outdated:
        result.name = project.read_lock().name
        return project.outdated()

    results = workspace.each("Asking about", of_one)
    if form == "json":
        show_json(results.to_json(Outdated.to_json))
    else:
        show(many_outdated_text(results))
        show_report(results, "Asked about")
    return not results.failed


@click.command(epilog=example("tackroom outdated", "tackroom outdated --all --json"))
@chooses(formats=("text", "json"), many=_for_many)
def outdated(chosen: Chosen) -> None:
    """Show the present, the fitting and the newest version of each bundle and package."""
    found = chosen.project.outdated()
    if chosen.form == "json":
        show_json(found.to_json())
        return
    show(outdated_text(found))
    if any(versions.is_behind for _, versions in found.by_kind()):
        note("`tackroom lock --upgrade` takes what fits, and `tackroom bundle update` goes beyond")
