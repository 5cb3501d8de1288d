"""`run`, `sync`, and the command that a built wheel installs."""

from collections.abc import Awaitable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..project import Project, Workspace
from ..reports.results import Result
from ..reports.text import paint
from ..sources.options import Options
from ..sources.places import default_home
from .many import show_report
from .options import Chosen, chooses, example
from .output import show, show_json, tell

if TYPE_CHECKING:
    from tackroom.runtime import App

_PASS_ON = {"ignore_unknown_options": True, "help_option_names": ["-h", "--help"]}
_RESUME = click.option("--resume", metavar="ID", help="Continue a stored session.")
_REST = click.argument("arguments", metavar="[TASK] [ARGS]...", nargs=-1, type=click.UNPROCESSED)


@click.command(
    context_settings=_PASS_ON,
    epilog=example('tackroom run -p demo "hello"', 'tackroom run --locked "fix the failing test"'),
)
@chooses()
@click.option("--locked", is_flag=True, help="Boot tackroom.lock as it is, and only its code.")
@click.option("--watch", is_flag=True, help="Reload the rows that change when a patch is saved.")
@_RESUME
@_REST
def run(
    chosen: Chosen, locked: bool, watch: bool, resume: str | None, arguments: Sequence[str]
) -> None:
    """Boot a profile, a lock or an archive.

    Other arguments go to its front end. `tackroom run -- --help` lists those.
    """
    if locked and (watch or chosen.options.patches or chosen.options.sets):
        raise click.UsageError(
            "--locked applies no layer, so it cannot take --patch, --set or --watch"
        )
    if watch and chosen.project.is_earlier:
        raise click.UsageError("an earlier state does not change, so there is nothing to --watch")
    _boot(chosen, locked, watch, resume, arguments)


def launcher(archive: str, name: str) -> click.Command:
    def show_version(context: click.Context, _: click.Parameter, is_asked: bool) -> None:
        if is_asked:
            lock = Project(Path(archive), Options(default_home())).read_lock()
            click.echo(f"{lock.name} {lock.version} {lock.digest}")
            context.exit()

    @click.command(context_settings=_PASS_ON, epilog=example(f'{name} "explain this project"'))
    @chooses(fixed=archive)
    @click.option(
        "--version",
        is_flag=True,
        is_eager=True,
        expose_value=False,
        callback=show_version,
        help="Print the name, the version and the lock's digest.",
    )
    @_RESUME
    @_REST
    def launch(chosen: Chosen, resume: str | None, arguments: Sequence[str]) -> None:
        """Run this agent as it was locked. --set and --patch apply on top, within its policy."""
        chosen.options = chosen.options._replace(carried=Path(archive).with_name("programs"))
        _boot(chosen, False, False, resume, arguments)

    return launch


def _boot(
    chosen: Chosen, locked: bool, watch: bool, resume: str | None, rest: Sequence[str]
) -> None:
    project = chosen.project
    distribution, inspector = bootable = project.distribution(locked=locked)
    home = project.options.home
    if other := project.elsewhere(distribution):
        from ..sessions.entering import become

        if watch:
            raise click.UsageError("--watch cannot follow an archive whose packages are locked")
        become(other, f"{__package__}.serving:serve", home, resume, rest)

    from .serving import serve

    if not watch:
        serve(distribution, home, resume, rest, inspector)

    from ..sessions.watch import Watcher

    def watching(app: "App", arguments: Sequence[str]) -> Awaitable[int]:
        return Watcher(app, project, bootable).serve(arguments)

    serve(distribution, home, resume, rest, inspector, watching)


def _sync_many(workspace: Workspace, form: str) -> bool:
    def sync_one(project: Project, result: Result[Path]) -> Path:
        result.name = project.read_lock().name
        return project.sync()

    results = workspace.each("Installing for", sync_one)
    if form == "json":
        show_json(results.to_json(lambda python: {"python": str(python)}))
    else:
        show_report(results, "Ready", if_well=" can run with --offline")
    return not results.failed


@click.command(
    epilog=example("tackroom sync --all", "tackroom sync -p dist/acme-agent-1.0.0.tar.zst")
)
@chooses(layers=False, formats=("text", "json"), many=_sync_many)
def sync(chosen: Chosen) -> None:
    """Install all that a lock needs, so that it runs with --offline.

    It prints the Python that has the locked packages.
    """
    python = chosen.project.sync()
    if chosen.form == "json":
        show_json({"python": str(python)})
    else:
        tell("Ready", "to run with --offline, on this Python:")
        show([paint(python)])
