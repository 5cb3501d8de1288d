"""`check`, `dump` and `why`."""

import sys

import click

from ..reports.dump import render_dump
from ..reports.text import count
from ..reports.why import find, why_json, why_text
from .options import Chosen, chooses, complete_row, example
from .output import fails, report_as, show, show_json, tell


@click.command(epilog=example("tackroom check --patch ci.yml --strict"))
@chooses(formats=("text", "json", "github", "sarif"))
def check(chosen: Chosen) -> None:
    """Report every mistake, with its place and a way out."""
    compiled = chosen.attempt(thorough=True)
    report_as(chosen.form, compiled.diagnostics, chosen.anchor())
    if fails(compiled.diagnostics, strict=chosen.strict):
        sys.exit(1)
    if chosen.form == "text":
        rows, layers = len(compiled.outcome.rows), len(compiled.inputs.layers)
        tell(
            "Checked", f"{compiled.inputs.name}: {count(rows, 'row')} from {count(layers, 'layer')}"
        )


@click.command(epilog=example("tackroom dump -p headless --set model.config.model=deepseek-v4-pro"))
@chooses(formats=("text", "json"))
@click.option("--bundles-only", is_flag=True, help="Stop before the profile's own patch.")
def dump(chosen: Chosen, bundles_only: bool) -> None:
    """Print the composed rows, with the origin of each value."""
    if bundles_only and chosen.has_layers:
        raise click.UsageError("--bundles-only cannot take --patch, --set or --policy")
    if chosen.bare_lock():
        outcome = chosen.outcome()
        rows = outcome.to_json
    else:
        compiled = chosen.compile(bundles_only=bundles_only)
        outcome, rows = compiled.outcome, compiled.rows
    if chosen.form == "json":
        show_json(rows())
    else:
        show(render_dump(outcome.rows.values()))


@click.command(epilog=example("tackroom why model", "tackroom why model config.model --json"))
@chooses(formats=("text", "json"))
@click.argument("row", shell_complete=complete_row)
@click.argument("field", required=False)
def why(chosen: Chosen, row: str, field: str | None) -> None:
    """Show who introduced and changed a row, or one of its fields."""
    outcome = chosen.outcome()
    found = find(outcome, row, field)
    if chosen.form == "json":
        show_json(why_json(outcome, *found))
    else:
        show(why_text(outcome, *found))
