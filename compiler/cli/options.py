"""The options that commands share, and the project that they choose."""

import contextlib
import functools
import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import click

from tackroom.runtime.errors import TackroomError

from ..model.diagnostics import CompileError, Diagnostic, diagnostics_of
from ..project import STATE_PREFIXES, DriftError, Project, UsageError, Workspace, completions
from ..reports.text import paint
from ..sources.options import Options, Run, Runs
from ..sources.places import default_home
from .output import Printer, report, report_as, show_changes

Decorator = Callable[[Callable[..., Any]], Any]
ForMany = Callable[..., bool]  # It takes a `Workspace` and a format, and says whether all is well.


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


class _StoredRuns(Runs):
    """`is_named` says that `-p` names one profile, whose own store may then boot."""

    def __init__(self, *, is_named: bool) -> None:
        self._is_named = is_named

    def of_session(self, place: Path, options: Options, name: str) -> Run:
        from ..sessions.runs import run_of

        return run_of(place, options, name, is_named=self._is_named)

    def with_digest(self, place: Path, options: Options, prefix: str) -> list[Run]:
        from ..sessions.runs import runs_with

        return runs_with(place, options, prefix)


def _complete_profile(ctx: click.Context, param: click.Parameter, typed: str) -> list[Any]:
    from click.shell_completion import CompletionItem

    return completions(typed, default_home()) or [CompletionItem(typed, "file")]


def complete_row(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
    with contextlib.suppress(TackroomError, OSError):
        options = Options(default_home(), offline=True)
        names = ctx.params.get("profiles") or ["."]
        rows = Project.open(names[-1], options).attempt().outcome.rows
        return [name for name in rows if name.startswith(typed)]
    return []


_FILE = click.Path(path_type=Path, readable=False)
_PROFILE = click.option(
    "-p",
    "--profile",
    "profiles",
    metavar="PROFILE",
    multiple=True,
    shell_complete=_complete_profile,
    help="A folder, archive or lock; a NAME; shipped:NAME, home:NAME or dsh:NAME;"
    " or an earlier state, as git:REV or PROFILE@TARGET.  [default: .]",
)
_ALL = click.option(
    "--all",
    "with_all",
    is_flag=True,
    help="Every profile of tackroom.workspace.yml. Or give -p several times.",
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
SIGN = click.option(
    "--sign",
    "key",
    metavar="KEY",
    type=_FILE,
    help="Sign with a private SSH key, or by the .pub file of one in your agent.",
)
FORCE_PUSH = click.option("--force", is_flag=True, help="Move a version's tag to other content.")
PLAIN_HTTP = click.option("--plain-http", is_flag=True, help="Reach the registry without TLS.")
_JSON = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def chooses(
    *,
    layers: bool = True,
    formats: tuple[str, ...] = (),
    fixed: str = "",
    many: ForMany | None = None,
) -> Decorator:
    """Give a command the shared options, gathered into a `Chosen` as its first argument.

    The first of `formats` is the default. With `fixed`, that is the profile, and `-p` is left out.
    `many` stands in for the command, given `--all` or several `-p`. Without it, those are refused.
    """
    flags = list(_LAYERS) if layers else []
    if not fixed:
        flags = [_PROFILE, _ALL, *flags, _DSH] if many else [_PROFILE, *flags, _DSH]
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
            names, with_all = given.pop("profiles", ()), given.pop("with_all", False)
            is_named = len(names) == 1 and not names[0].startswith(("@", *STATE_PREFIXES))
            options = _take_options(given)._replace(runs=_StoredRuns(is_named=is_named))
            if with_all and names:
                raise click.UsageError("give --all or -p, and not both")
            if many and (with_all or len(names) > 1):
                run_for_many(functools.partial(many, **given), names, options, form)
            chosen = Chosen(fixed or _only(names), options, form)
            _report_failure(functools.partial(command, chosen, **given), chosen)

        decorated = gather
        for flag in reversed(flags):
            decorated = flag(decorated)
        return decorated

    return decorate


def run_for_many(command: ForMany, names: Sequence[str], options: Options, form: str) -> NoReturn:
    """Run a command for the profiles that were named, or else for the workspace's, and exit."""
    try:
        workspace = Workspace.of(names, options) if names else Workspace.find(Path.cwd(), options)
        is_well = command(workspace, form)
    except UsageError as error:
        raise click.UsageError(str(error)) from None
    except TackroomError as error:
        _report_in(form, diagnostics_of(error), ".", profiles=[])
        is_well = False
    sys.exit(0 if is_well else 1)


def _report_in(form: str, diagnostics: Sequence[Diagnostic], anchor: str, **more: object) -> None:
    """Report what ended a command: in the format that CI asked for, and to whoever watches."""
    if form in ("json", "sarif", "github"):
        report_as(form, diagnostics, anchor, **more)
    if form != "github":
        report(diagnostics)


def _only(names: Sequence[str]) -> str | None:
    if len(set(names)) > 1:
        given = ", ".join(map(paint, names))
        raise click.UsageError(f"this command takes one -p, and got {given}: run it once for each")
    return names[0] if names else None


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
        drop_policy=given.pop("drop_policy", False),
        downgrade=given.pop("downgrade", False),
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
        _report_in(chosen.form, error.diagnostics, chosen.anchor if chosen.form == "sarif" else ".")
        sys.exit(1)
    except DriftError as error:
        show_changes(error.drift.differences)
        report(error.drift.problems[:1])
        sys.exit(1)


def example(*lines: str) -> str:
    """An epilog that click does not rewrap."""
    return "\b\nExample:\n" + "\n".join(f"  {line}" for line in lines)
