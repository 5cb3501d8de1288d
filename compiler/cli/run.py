"""`run`, and the command that a built wheel installs."""

import contextlib
import os
import sys
from collections.abc import Iterator, Sequence

import click

from tackroom.runtime import boot
from tackroom.runtime.seams.frontend import Frontend

from ..sessions.failures import explaining_failures
from ..sessions.opening import find_session
from .host import host
from .options import Chosen, chooses, example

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
    _boot(chosen, locked, watch, resume, arguments)


def launcher(archive: str, name: str) -> click.Command:
    @click.command(context_settings=_PASS_ON, epilog=example(f'{name} "explain this project"'))
    @chooses(fixed=archive)
    @_RESUME
    @_REST
    def launch(chosen: Chosen, resume: str | None, arguments: Sequence[str]) -> None:
        """Run this agent as it was locked. --set and --patch apply on top, within its policy."""
        _boot(chosen, False, False, resume, arguments)

    return launch


def _boot(
    chosen: Chosen, locked: bool, watch: bool, resume: str | None, rest: Sequence[str]
) -> None:
    project = chosen.project
    distribution, inspector = bootable = project.distribution(locked=locked)
    home = project.options.home

    async def serve() -> int:
        async with contextlib.AsyncExitStack() as stack:
            with _stdout_to_stderr():
                booting = boot(distribution, home=home, services={"inspector": inspector})
                app = await stack.enter_async_context(booting)
            arguments = ["--resume", await find_session(app, resume), *rest] if resume else rest
            if watch:
                from ..sessions.watch import Watcher

                return await Watcher(app, project, bootable).serve(arguments)
            return await app.get("frontend", Frontend).run(arguments)

    with explaining_failures(distribution):
        sys.exit(host(serve))


@contextlib.contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Stdout is the front end's, and may carry a protocol. What rows print as they load is not."""
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)
