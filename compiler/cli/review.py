"""`audit`, `graph` and `diff`."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from tackroom.runtime.manifest.model import Manifest

from ..diagnostics import Diagnostic, DiagnosticError
from ..locking.document import outcome_of
from ..locking.targets import find_target, pin_path
from ..origins import Origin, Source
from ..passes.outcome import Outcome
from ..passes.policy import check_policy
from ..reports import graph as graphs
from ..reports import problems
from ..reports.audit import Audit
from ..reports.diff import Side, compare, diff_markdown, diff_text
from ..reports.page import audit_page
from ..sources.files import write_atomically
from ..sources.folder import allowed_source
from ..sources.inputs import Inputs
from ..sources.places import DISTROS, is_dsh_profile, is_profile, shipped
from .options import Chosen, chooses, example
from .output import fails, show, show_json, tell

# An audit reports these as findings, where other commands stop at them.
_FINDINGS = ("POLICY_VIOLATION", "LITERAL_CREDENTIAL")


@click.command(
    epilog=example("tackroom audit --strict", "tackroom audit --format html -o audit.html")
)
@chooses(formats=("table", "json", "markdown", "html", "github", "sarif"))
@click.option(
    "-o", "--output", type=click.Path(path_type=Path, dir_okay=False), help="Write to a file."
)
def audit(chosen: Chosen, output: Path | None) -> None:
    """List who introduced each plugin, and what deserves a look.

    It works on a profile, a lock alone or an archive. With --strict, findings fail it.
    """
    if manifest := chosen.bare_lock():
        outcome = outcome_of(manifest)
        report = Audit(manifest, outcome, _violations(chosen, manifest, outcome))
    else:
        compiled = chosen.attempt(auditing=True)
        others = [
            d for d in compiled.diagnostics if d.severity == "error" and d.code not in _FINDINGS
        ]
        chosen.settle(compiled.diagnostics if others or not compiled.inputs.complete else [])
        report = Audit(compiled.draft, compiled.outcome, compiled.diagnostics)
    lines = _formatted(report, chosen)
    if output:
        write_atomically(output, click.unstyle("\n".join([*lines, ""])).encode())
        tell("Wrote", str(output))
    else:
        show(lines)
    sys.exit(1 if fails(report.findings, strict=chosen.strict) else 0)


def _formatted(report: Audit, chosen: Chosen) -> Iterator[str]:
    match chosen.form:
        case "json":
            yield json.dumps(report.to_json(), indent=2)
        case "sarif":
            anchor = Origin(Source("profile", chosen.anchor()))
            yield json.dumps(problems.sarif(report.findings, anchor), indent=2)
        case "github":
            yield from problems.github(report.findings)
        case "html":
            yield audit_page(report)
        case "markdown":
            yield from report.markdown()
        case _:
            yield from report.text()


def _violations(chosen: Chosen, manifest: Manifest, outcome: Outcome) -> list[Diagnostic]:
    """Hold a lock without sources to the `--policy` files."""
    inputs = Inputs(None, chosen.options)
    inputs.add_policy_files()
    if inputs.diagnostics:
        raise DiagnosticError(*inputs.diagnostics)
    for bundle in manifest.bundles.values():
        allowed_source(inputs, bundle["source"], None)
    return [
        *inputs.diagnostics,
        *check_policy(inputs.rules, outcome, outcome_of(manifest, late=False), {}),
    ]


@click.command(
    epilog=example("tackroom graph", "tackroom graph --format dot | dot -Tsvg > graph.svg")
)
@chooses(formats=("mermaid", "dot", "json"))
def graph(chosen: Chosen) -> None:
    """Print which row serves which, as Mermaid or DOT."""
    outcome = chosen.outcome()
    if chosen.form == "json":
        show_json(graphs.graph_json(outcome))
    else:
        show((graphs.dot if chosen.form == "dot" else graphs.mermaid)(outcome))


@click.command(
    epilog=example("tackroom diff git:origin/main --format markdown", "tackroom diff v1 v2")
)
@chooses(formats=("text", "json", "markdown"))
@click.argument("old", metavar="[A]", default="lock")
@click.argument("new", metavar="[B]", required=False)
@click.option("--exit-code", is_flag=True, help="Exit with 1 if they differ.")
def diff(chosen: Chosen, old: str, new: str | None, exit_code: bool) -> None:
    """Compare two states by meaning, security changes first.

    Each is a lock, an archive, a generation, a digest prefix, a pin, git:REV, or another profile.
    A is by default the profile's lock, and B its sources as `lock` would compile them.
    """
    if new and chosen.has_layers:
        raise click.UsageError("--patch, --set and --policy apply to the sources: leave out B")
    differences = compare(_side(chosen, old), _side(chosen, new))
    if chosen.form == "json":
        show_json({"changes": [difference.to_json() for difference in differences]})
    elif chosen.form == "markdown":
        show(diff_markdown(differences))
    elif differences:
        show(diff_text(differences))
    else:
        tell("No changes")
    sys.exit(1 if exit_code and differences else 0)


def _side(chosen: Chosen, name: str | None) -> Side:
    if name:
        in_profile = chosen.name != "." or is_profile(Path()) or is_dsh_profile(Path())
        place = chosen.place() if in_profile else Path.cwd()
        root = place if place.is_dir() else place.parent
        is_other = is_profile(Path(name)) or is_dsh_profile(Path(name)) or name in shipped(DISTROS)
        if pin_path(root, name).is_file() or not (is_other or name.startswith("dsh:")):
            snapshot = find_target(name, root, chosen.home)
            return Side(snapshot.manifest, outcome_of(snapshot.manifest), snapshot.contents)
        chosen = Chosen(name, chosen.options._replace(patches=(), sets=(), policies=()))
    compiled = chosen.compile(for_lock=True)
    return Side(compiled.manifest, compiled.outcome, compiled.contents)
