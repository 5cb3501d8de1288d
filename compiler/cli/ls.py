"""`ls`."""

from collections.abc import Sequence

import click

from ..project import Workspace
from ..reports.query import Query, Requirement, answers_json, answers_text
from ..reports.text import count
from ..sources.options import Options
from ..sources.places import default_home
from .many import show_diagnostics
from .options import example, run_for_many
from .output import Printer, note, show, show_json


@click.command(
    epilog=example(
        "tackroom ls --access network --bundle 'house<2'", "tackroom ls --field model.config.model"
    )
)
@click.option(
    "-p",
    "--profile",
    "names",
    metavar="PROFILE",
    multiple=True,
    help="Ask these folders, archives or locks.  [default: the workspace's profiles]",
)
@click.option("--all", is_flag=True, hidden=True, expose_value=False)  # It is the default.
@click.option(
    "--plugin", "plugins", metavar="PATTERN", multiple=True, help="Has such a plugin, as 'mcp/*'."
)
@click.option(
    "--bundle",
    "bundles",
    metavar="NAME[RANGE]",
    type=Requirement.parse,
    multiple=True,
    help="Has this bundle, as house or 'house<2'.",
)
@click.option(
    "--extends",
    "ancestors",
    metavar="NAME[RANGE]",
    type=Requirement.parse,
    multiple=True,
    help="Has this ancestor, at any depth.",
)
@click.option(
    "--access",
    type=click.Choice(["network", "process", "files"]),
    multiple=True,
    help="Has a row with this access.",
)
@click.option("--tool", "tools", metavar="NAME", multiple=True, help="Registers such a tool.")
@click.option(
    "--field",
    "fields",
    metavar="ROW.FIELD[=VALUE]",
    multiple=True,
    help="Show this field; with a value, list only the profiles that have it.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def ls(
    names: Sequence[str],
    plugins: Sequence[str],
    bundles: Sequence[Requirement],
    ancestors: Sequence[Requirement],
    access: Sequence[str],
    tools: Sequence[str],
    fields: Sequence[str],
    as_json: bool,
) -> None:
    """List the workspace's profiles whose locks meet every filter.

    Only enabled rows count. Nothing is compiled or fetched.
    """
    query = Query(
        plugins=plugins,
        bundles=bundles,
        ancestors=ancestors,
        access=access,
        tools=tools,
        fields=fields,
    )

    def answer(workspace: Workspace, form: str) -> bool:
        results = workspace.ls(query)
        if form == "json":
            show_json(answers_json(results))
        elif lines := answers_text(results):
            show(lines)
        else:
            note(f"no match among {count(len(results.values), 'lock')}")
        for slip in query.slips(results.values):
            note(slip)
        show_diagnostics(results, most_named=len(results.each))
        return not results.failed

    options = Options(default_home(), listener=Printer())
    run_for_many(answer, names, options, "json" if as_json else "text")
