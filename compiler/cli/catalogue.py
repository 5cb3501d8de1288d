"""`plugins` and `schema`."""

import click

from ..authoring.catalogue import known_plugins
from ..authoring.editor_schema import patch_schema, write_schemas
from ..authoring.scaffold import SCHEMA_FOLDER
from ..project import Project
from ..reading.shapes import SCHEMAS
from ..reports.catalogue import catalogue_markdown, catalogue_text, plugin_json
from .options import Chosen, chooses, example
from .output import show, show_json, tell

_KINDS = sorted(path.name.partition(".")[0] for path in SCHEMAS.glob("*.schema.json"))


@click.command(epilog=example("tackroom plugins", "tackroom plugins 'base/*store'"))
@chooses(formats=("text", "json", "markdown"))
@click.argument("pattern", required=False)
def plugins(chosen: Chosen, pattern: str | None) -> None:
    """List the known plugins, with their config, needs and offers.

    Those of the profile's bundles come first, then the other shipped and installed ones.
    """
    listed = known_plugins(Project.open_if_any(chosen.name, chosen.options), pattern)
    if chosen.form == "json":
        show_json([plugin_json(plugin) for plugin in listed])
    else:
        show((catalogue_markdown if chosen.form == "markdown" else catalogue_text)(listed))


@click.command(
    epilog=example("tackroom schema --write", "tackroom schema bundle > bundle.schema.json")
)
@chooses(formats=("json",))
@click.argument("kind", metavar="[KIND]", type=click.Choice(_KINDS), required=False)
@click.option(
    "--write", is_flag=True, help=f"Refresh the copies in {SCHEMA_FOLDER}/ that editors read."
)
def schema(chosen: Chosen, kind: str | None, write: bool) -> None:
    """Print a JSON Schema for this profile's patches.

    It knows the row ids and their configs. With a KIND, such as bundle or lock, it prints the
    general schema of that file instead.
    """
    if kind:
        click.echo((SCHEMAS / f"{kind}.schema.json").read_text(encoding="utf-8"), nl=False)
    elif write:
        write_schemas(chosen.project.folder(), patch_schema(chosen.project))
        tell("Wrote", f"{SCHEMA_FOLDER}/patch.schema.json")
    else:
        show_json(patch_schema(chosen.project))
