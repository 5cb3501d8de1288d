"""The `tackroom` command. Each subcommand is imported only when it is asked for."""

import atexit
import gc
import importlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from tackroom.runtime.errors import TackroomError

from ..model.diagnostics import diagnostics_of, io_diagnostic, nearest
from ..version import VERSION

__all__ = ["launch", "main"]

_SECTIONS = {
    "Write": ["init", "bundle", "plugins", "schema"],
    "Inspect": ["check", "dump", "why", "audit", "graph", "diff", "ls"],
    "Pin": ["lock", "outdated", "history", "pin", "rollback", "gc"],
    "Test": ["test", "eval", "bisect"],
    "Ship": ["build", "sign", "verify", "push", "pull"],
    "Run": ["run", "sync", "session", "mock-llm"],
    "Set up": ["doctor", "login", "logout", "completion"],
}
_COMMANDS = {
    "authoring": ["init", "bundle"],
    "bisecting": ["bisect"],
    "catalogue": ["plugins", "schema"],
    "doctor": ["doctor"],
    "evaluate": ["eval"],
    "history": ["history", "pin", "rollback", "gc"],
    "inspect": ["check", "dump", "why"],
    "lock": ["lock"],
    "login": ["login", "logout"],
    "ls": ["ls"],
    "outdated": ["outdated"],
    "review": ["audit", "graph", "diff"],
    "run": ["run", "sync"],
    "session": ["session"],
    "ship": ["build", "sign", "verify", "push", "pull"],
    "test": ["test"],
    "tools": ["mock-llm", "completion"],
}
_MODULES = {name: module for module, names in _COMMANDS.items() for name in names}


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            sys.exit(130)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> Any:
        if cmd_name in _MODULES:
            module = importlib.import_module(f"{__name__}.{_MODULES[cmd_name]}")
            return getattr(module, cmd_name.replace("-", "_"))
        if not ctx.resilient_parsing and (meant := nearest(cmd_name, _MODULES)):
            ctx.fail(f"No such command {cmd_name!r}. Did you mean {meant!r}?")
        return None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in _SECTIONS.items():
            with formatter.section(title):
                helps = [self.get_command(ctx, name).get_short_help_str(66) for name in names]
                formatter.write_dl([(n.ljust(10), h) for n, h in zip(names, helps, strict=True)])


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog='\b\nExample:\n  tackroom run -p demo "hello"',
)
@click.version_option(VERSION, "-V", "--version", message="tackroom %(version)s")
def tackroom() -> None:
    """Compile layered configuration into a locked agent distribution, and boot it."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the `tackroom` command, and exit."""
    _guarded(tackroom, arguments, "tackroom")


def launch(archive: str | os.PathLike[str], name: str) -> None:
    """Run a built distribution as the command `name`, and exit. Wheels call this."""
    from .run import launcher

    _guarded(launcher(os.fspath(archive), name), None, name)


def enter() -> None:
    """Do the errand that another tackroom has handed to this Python, and exit."""
    _guarded(_errand, None, "tackroom")


@click.command()
@click.argument("file", type=Path)
def _errand(file: Path) -> None:
    from ..sessions.entering import answer, received
    from .host import host

    with received(file) as errand:
        if path := errand.answer:
            host(lambda: answer(errand, path))
        else:
            errand.function(*errand.arguments)


def _guarded(command: click.Command, arguments: Sequence[str] | None, name: str) -> None:
    # Rows, modules and log events are many and long-lived, and collections would only rescan them.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    from .output import report

    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            # Into a pipe or a file, Windows would write a code page that lacks most characters.
            reconfigure(encoding="utf-8" if os.name == "nt" else None, errors="backslashreplace")
    try:
        # On Windows click would expand wildcards and variables, even inside a quoted task.
        command.main(arguments, name, windows_expand_args=False)
    except TackroomError as error:
        report(diagnostics_of(error))
    except OSError as error:
        report([io_diagnostic(error)])
    sys.exit(1)
