"""Every command, argument and flag: of `tackroom`, of a built wheel, and of the front ends."""

import contextlib
import re
import subprocess
from unittest import mock

import click
from driving import TACKROOM

from tackroom.compiler.cli import launch, main


def facts():
    yield from of_command("tackroom", command_of(lambda: main([])))
    yield from of_command("a wheel's command", command_of(lambda: launch("a.tar.zst", "a")))
    for name in ("acp", "chat", "headless", "web"):
        usage = subprocess.check_output([TACKROOM, "run", "-p", name, "--", "--help"], text=True)
        for flag in re.findall(r"\[(--?[a-z][a-z-]*)", usage):
            yield f"the {name} front end", f"takes {flag}"


def command_of(entry_point):
    """The click command that an entry point would run."""
    with (
        mock.patch.object(click.Command, "main", autospec=True) as run,
        contextlib.suppress(SystemExit),
    ):
        entry_point()
    return run.call_args.args[0]


def of_command(subject, command):
    yield subject, "is a command"
    arguments = [p for p in command.params if isinstance(p, click.Argument)]
    for parameter in command.params:
        is_argument = parameter in arguments
        names = [f"argument {arguments.index(parameter)}"] if is_argument else parameter.opts
        for name in names:
            for fact in of_parameter(name, parameter):
                yield subject, fact
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from of_command(f"{subject} {name}", command.get_command(context, name))


def of_parameter(name, parameter):
    if getattr(parameter, "is_flag", False) or getattr(parameter, "_flag_needs_value", False):
        yield f"takes {name} alone"
    if not getattr(parameter, "is_flag", False):
        yield f"takes {name} with a value"
    if parameter.multiple or parameter.nargs == -1:
        yield f"takes {name} many times"
    if parameter.required:
        yield f"requires {name}"
    for choice in getattr(parameter.type, "choices", ()):
        yield f"takes {name} {choice}"
