"""`audit`, `graph` and `diff`."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from ..model.diagnostics import fails
from ..model.origins import Origin, SourceFile
from ..project import Project
from ..reports import graph as graphs
from ..reports import problems
from ..reports.audit import Audit
from ..reports.diff_views import diff_markdown, diff_text
from ..reports.difference import Difference
from ..reports.page import audit_page, diff_page
from ..reports.unified import Excerpts
from . import many
from .options import Chosen, chooses, example
from .output import show, show_json, show_or_write, tell


@click.command(
    epilog=example("tackroom audit --strict", "tackroom audit --all --format html -o audit.html")
)
@chooses(formats=("table", "json", "markdown", "html", "github", "sarif"), many=many.audit)
@click.option(
    "-o", "--output", type=click.Path(path_type=Path, dir_okay=False), help="Write to a file."
)
def audit(chosen: Chosen, output: Path | None) -> None:
    """List who introduced each plugin, and what deserves a look.

    It works on a profile, a lock alone or an archive. With --strict, findings fail it.
    """
    report = chosen.project.audit()
    show_or_write(_formatted(report, chosen), output)
    sys.exit(1 if fails(report.findings, strict=chosen.options.strict) else 0)


def _formatted(report: Audit, chosen: Chosen) -> Iterator[str]:
    match chosen.form:
        case "json":
            yield json.dumps(report.to_json(), indent=2)
        case "sarif":
            anchor = Origin(SourceFile("profile", chosen.anchor))
            yield json.dumps(problems.sarif(report.findings, anchor), indent=2)
        case "github":
            yield from problems.github(report.findings)
        case "html":
            yield audit_page(report)
        case "markdown":
            yield from report.markdown()
        case _:
            yield from report.text()


@click.command(
    epilog=example("tackroom graph", "tackroom graph --format dot | dot -Tsvg > graph.svg")
)
@chooses(formats=("mermaid", "dot", "json"))
def graph(chosen: Chosen) -> None:
    """Print which row serves which, as Mermaid or DOT."""
    outcome = chosen.project.outcome()
    if chosen.form == "json":
        show_json(graphs.graph_json(outcome))
    else:
        show((graphs.dot if chosen.form == "dot" else graphs.mermaid)(outcome))


@click.command(
    epilog=example(
        "tackroom diff git:origin/main --format markdown", "tackroom diff v1 v2 --content"
    )
)
@chooses(formats=("text", "json", "markdown", "html"), many=many.diff)
@click.argument("old", metavar="[A]", default="lock")
@click.argument("new", metavar="[B]", required=False)
@click.option("--exit-code", is_flag=True, help="Exit with 1 if they differ.")
@click.option(
    "--content/--no-content",
    default=None,
    help="Print unified diffs of files and long texts."
    "  [default: in HTML, and in Markdown of what the model reads]",
)
def diff(chosen: Chosen, old: str, new: str | None, exit_code: bool, content: bool | None) -> None:
    """Compare two states by meaning: security first, and then what the model reads.

    Each is a lock, an archive, a generation, a digest prefix, a pin, git:REV, or another profile.
    A is by default the profile's lock, and B its sources as `lock` would compile them.
    """
    # Two locks or archives can be compared where there is no profile.
    project = Project.open_if_any(chosen.name, chosen.options) or Project(Path(), chosen.options)
    if chosen.form == "html":
        with_words = content is not False
        before, after, differences = project.audits_and_diff(old, new, fetches=with_words)
        show([diff_page(before, after, differences, with_words=with_words)])
    else:
        shows_words = many.wants_words(chosen.form, content)
        differences = project.diff(old, new, fetches=shows_words)
        excerpts = Excerpts(differences, of_all=bool(content)) if shows_words else None
        _show_differences(differences, excerpts, chosen.form)
    sys.exit(1 if exit_code and differences else 0)


def _show_differences(differences: list[Difference], excerpts: Excerpts | None, form: str) -> None:
    if form == "json":
        show_json(
            {"changes": [excerpts.json_of(d) if excerpts else d.to_json() for d in differences]}
        )
    elif form == "markdown":
        show(diff_markdown(differences, excerpts))
    elif differences:
        show(diff_text(differences, excerpts))
    else:
        tell("No changes")
