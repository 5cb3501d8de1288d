"""`check`, `dump` and `why`."""

import sys

import click

from ..model.diagnostics import fails
from ..reports.dump import render_dump
from ..reports.text import count
from ..reports.why import find, why_json, why_text
from ..sources.options import Purpose
from . import many
from .options import Chosen, chooses, complete_row, example
from .output import report_as, show, show_json, tell


@click.command(epilog=example("tackroom check --patch ci.yml --strict"))
@chooses(formats=("text", "json", "github", "sarif"), many=many.check)
def check(chosen: Chosen) -> None:
    """Report every mistake, with its place and a way out."""
    compiled = chosen.project.attempt(Purpose.CHECK)
    report_as(chosen.form, compiled.diagnostics, chosen.anchor)
    if fails(compiled.diagnostics, strict=chosen.options.strict):
        sys.exit(1)
    if chosen.form == "text":
        rows = count(len(compiled.outcome.rows), "row")
        layers = count(len(compiled.inputs.layer_names), "layer")
        tell("Checked", f"{compiled.inputs.name}: {rows} from {layers}")


@click.command(epilog=example("tackroom dump -p headless --set model.config.model=deepseek-v4-pro"))
@chooses(formats=("text", "json"))
@click.option("--bundles-only", is_flag=True, help="Stop before the profile's own patch.")
def dump(chosen: Chosen, bundles_only: bool) -> None:
    """Print the composed rows, with the origin of each value."""
    composed = chosen.project.dump(bundles_only=bundles_only)
    if chosen.form == "json":
        show_json(composed.to_json())
    else:
        show(render_dump(composed.outcome.rows.values()))


@click.command(epilog=example("tackroom why model", "tackroom why model config.model --json"))
@chooses(formats=("text", "json"))
@click.argument("row", shell_complete=complete_row)
@click.argument("field", required=False)
@click.option("--blame", is_flag=True, help="Add the commit of each change to the field's value.")
def why(chosen: Chosen, row: str, field: str | None, blame: bool) -> None:
    """Show who introduced and changed a row or one of its fields, or who brought bundle:NAME."""
    if blame and row.startswith("bundle:") and not chosen.project.outcome().find(row):
        raise click.UsageError("--blame is for a field; `history --git` lists a bundle's changes")
    if blame:
        _why_with_blame(chosen, row, field)
        return
    outcome = chosen.project.outcome()
    if row.startswith("bundle:") and not field and not outcome.find(row):
        _why_bundle(chosen, row.removeprefix("bundle:"))
        return
    found = find(outcome, row, field)
    if chosen.form == "json":
        show_json(why_json(outcome, *found))
    else:
        show(why_text(outcome, *found))


def _why_with_blame(chosen: Chosen, row: str, field: str | None) -> None:
    from ..reports.commits import blame_text

    outcome = chosen.project.outcome()
    found, path = find(outcome, row, field, may_be_unset=True)
    if not path:
        raise click.UsageError("--blame needs a FIELD, such as config.model, or config for all")
    commits = chosen.project.blame(found, path)
    if not commits:
        find(outcome, row, field)  # It refuses a field that was never set.
    if chosen.form == "json":
        show_json({**why_json(outcome, found, path), "blame": [each.to_json() for each in commits]})
    else:
        show([*why_text(outcome, found, path), *blame_text(commits)])


def _why_bundle(chosen: Chosen, name: str) -> None:
    tree = chosen.project.bundles()
    if chosen.form == "json":
        show_json(tree.bundle_json(name))
    else:
        show(tree.why_text(name))
