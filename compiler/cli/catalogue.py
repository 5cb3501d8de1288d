"""`plugins` and `schema`."""

import contextlib
import json
from fnmatch import fnmatchcase
from pathlib import Path

import click

from tackroom.runtime.errors import TackroomError

from ..authoring.editor_schema import patch_schema
from ..authoring.scaffold import SCHEMA_FOLDER
from ..compile import Compiled
from ..diagnostics import DiagnosticError, suggest
from ..reading.bundle import Plugin
from ..reading.shapes import SCHEMAS
from ..reports.catalogue import catalogue_markdown, catalogue_text, plugin_json
from ..sources.bundles import load_bundle, shipped_plugins
from ..sources.files import write_atomically
from ..sources.installed import find_installed, installed_names
from ..sources.places import is_profile
from .options import Chosen, chooses, example
from .output import report, show, show_json, tell

_KINDS = sorted(path.name.partition(".")[0] for path in SCHEMAS.glob("*.schema.json"))


@click.command(epilog=example("tackroom plugins", "tackroom plugins 'base/*store'"))
@chooses(formats=("text", "json", "markdown"))
@click.argument("pattern", required=False)
def plugins(chosen: Chosen, pattern: str | None) -> None:
    """List the known plugins, with their config, needs and offers.

    Those of the profile's bundles come first, then the other shipped and installed ones.
    """
    known: dict[str, Plugin] = {}
    if chosen.name != "." or is_profile(Path()):
        inputs = chosen.attempt().inputs
        report(inputs.diagnostics)
        known |= inputs.plugins
    others = dict(shipped_plugins())
    for name in installed_names():
        with contextlib.suppress(TackroomError, DiagnosticError):  # `check` says why, once listed.
            others |= load_bundle(*found, name).plugins if (found := find_installed(name)) else {}
    known |= {name: plugin for name, plugin in others.items() if name not in known}
    listed = [
        p
        for name, p in known.items()
        if not pattern or pattern in name or fnmatchcase(name, pattern)
    ]
    if not listed:
        raise TackroomError(
            "UNKNOWN_PLUGIN", f"no plugin matches {pattern!r}", suggest(pattern, known)
        )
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
        return
    compiled = chosen.attempt(use_home=False)
    if not compiled.inputs.complete:  # A fault in a patch is no obstacle: the schema helps mend it.
        chosen.settle(compiled.diagnostics)
    if write:
        write_schemas(chosen.folder(), compiled)
        tell("Wrote", f"{SCHEMA_FOLDER}/patch.schema.json")
    else:
        show_json(patch_schema(compiled.outcome.rows, compiled.inputs.plugins))


def write_schemas(root: Path, compiled: Compiled) -> None:
    made = patch_schema(compiled.outcome.rows, compiled.inputs.plugins)
    write_atomically(root / SCHEMA_FOLDER / "patch.schema.json", json.dumps(made).encode())
    write_atomically(
        root / SCHEMA_FOLDER / "profile.schema.json", (SCHEMAS / "profile.schema.json").read_bytes()
    )
