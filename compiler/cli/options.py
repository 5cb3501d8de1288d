"""The options that commands share, and the project that they choose."""

import contextlib
import functools
import sys
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import click

from tackroom.runtime.errors import TackroomError

from ..model.diagnostics import CompileError
from ..project import DriftError, Project, UsageError, completions
from ..sources.options import Options
from ..sources.places import default_home
from .output import Printer, report, report_as, show_changes

Decorator = Callable[[Callable[..., Any]], Any]


class Chosen:
    """What `-p` and the layer flags choose. `form` is the format of the output."""

    def __init__(self, name: str | None, options: Options, form: str = "text") -> None:
        self.name, self.options, self.form = name or ".", options, form
        self.given = name or None  # None without `-p`, unlike `name`.

    @cached_property
    def project(self) -> Project:
        return Project.open(self.name, self.options)

    @property
    def anchor(self) -> str:
        """The file for a diagnostic that has no place of its own."""
        project = Project.open_if_any(self.name, self.options)
        return project.anchor if project else "."


def _complete_profile(ctx: click.Context, param: click.Parameter, typed: str) -> list[Any]:
    from click.shell_completion import CompletionItem

    return completions(typed, default_home()) or [CompletionItem(typed, "file")]


def complete_row(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
    with contextlib.suppress(TackroomError, OSError):
        options = Options(default_home(), offline=True)
        rows = Project.open(ctx.params.get("profile") or ".", options).attempt().outcome.rows
        return [name for name in rows if name.startswith(typed)]
    return []


_FILE = click.Path(path_type=Path, readable=False)
_PROFILE = click.option(
    "-p",
    "--profile",
    metavar="PROFILE",
    shell_complete=_complete_profile,
    help="A folder, archive or lock; a NAME; or shipped:NAME, home:NAME or dsh:NAME.  [default: .]",
)
_LAYERS = [
    click.option("--patch", "patches", type=_FILE, multiple=True, help="Apply a patch file last."),
    click.option(
        "--set",
        "sets",
        metavar="ROW.config.KEY=VALUE",
        multiple=True,
        help="Set one field, after every patch.",
    ),
    click.option(
        "--policy", "policies", type=_FILE, multiple=True, help="Enforce a policy file too."
    ),
    click.option("--no-home", is_flag=True, help="Leave out the home's patch."),
    click.option("--offline", is_flag=True, help="Fetch nothing: use the store."),
    click.option("--strict", is_flag=True, help="Fail on warnings too."),
]
_DSH = click.option("--dsh-install", type=_FILE, help="Where dsh is installed, for a dsh profile.")
_JSON = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def chooses(*, layers: bool = True, formats: tuple[str, ...] = (), fixed: str = "") -> Decorator:
    """Give a command the shared options, gathered into a `Chosen` as its first argument.

    The first of `formats` is the default. With `fixed`, that is the profile, and `-p` is left out.
    """
    flags = list(_LAYERS) if layers else []
    if not fixed:
        flags = [_PROFILE, *flags, _DSH]
    if len(formats) > 2:
        default = f"[default: {formats[0]}]"
        flags.append(click.option("--format", "form", type=click.Choice(formats), help=default))
    if "json" in formats:
        flags.append(_JSON)

    def decorate(command: Callable[..., Any]) -> Any:
        @functools.wraps(command)
        def gather(**given: Any) -> None:
            form = given.pop("form", None) or (formats[0] if formats else "text")
            if given.pop("as_json", False):
                form = "json"
            chosen = Chosen(fixed or given.pop("profile"), _take_options(given), form)
            _report_failure(functools.partial(command, chosen, **given), chosen)

        decorated = gather
        for flag in reversed(flags):
            decorated = flag(decorated)
        return decorated

    return decorate


def _take_options(given: dict[str, Any]) -> Options:
    return Options(
        default_home(),
        patches=given.pop("patches", ()),
        sets=given.pop("sets", ()),
        policies=given.pop("policies", ()),
        use_home=not given.pop("no_home", False),
        offline=given.pop("offline", False),
        strict=given.pop("strict", False),
        upgrade=given.pop("upgrade", ()),
        dsh_install=given.pop("dsh_install", None),
        listener=Printer(),
    )


def _report_failure(command: Callable[[], None], chosen: Chosen) -> None:
    """Run a command, and report the failures that have a form of their own."""
    try:
        command()
    except UsageError as error:
        raise click.UsageError(str(error)) from None
    except CompileError as error:
        if chosen.form in ("json", "sarif", "github"):
            report_as(chosen.form, error.diagnostics, chosen.anchor)
        if chosen.form != "github":
            report(error.diagnostics)
        sys.exit(1)
    except DriftError as error:
        show_changes(error.drift.differences)
        report(error.drift.problems[:1])
        sys.exit(1)


def example(*lines: str) -> str:
    """An epilog that click does not rewrap."""
    return "\b\nExample:\n" + "\n".join(f"  {line}" for line in lines)
