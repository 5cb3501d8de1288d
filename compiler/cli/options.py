"""The options that commands share, and the profile that they choose."""

import contextlib
import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import click

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.model import Manifest

from ..compile import Compiled, compile_at
from ..diagnostics import Diagnostic, DiagnosticError
from ..locking.document import outcome_of
from ..locking.locked import is_archive, read_manifest
from ..passes.outcome import Outcome
from ..reading.text import nearby
from ..sources.inputs import Options
from ..sources.places import (
    DISTROS,
    LOCK,
    default_home,
    find_profile,
    is_dsh_profile,
    is_profile,
    names_in,
    shipped,
)
from .output import fails, note, report, report_as, tell

Decorator = Callable[[Callable[..., Any]], Any]


class Chosen(NamedTuple):
    """What `-p` and the layer flags choose. `form` is the format in which to report faults."""

    name: str
    options: Options
    strict: bool = False
    form: str = "text"

    @property
    def home(self) -> Path:
        return self.options.home

    @property
    def has_layers(self) -> bool:
        return bool(self.options.patches or self.options.sets or self.options.policies)

    def place(self) -> Path:
        """Find the profile, and first finish any rollback of it that was interrupted."""
        place = Path(os.path.abspath(find_profile(self.name, self.home)))
        if (self.home / "journals").is_dir():
            from ..locking.journal import finish_pending

            if finish_pending(place if place.is_dir() else place.parent, self.home):
                note("finished a rollback that was interrupted")
        return place

    def folder(self) -> Path:
        """The profile's folder, for a command that writes to it."""
        place = self.place()
        if place.parent == DISTROS:
            hint = f"make your own with `tackroom init DIR --from {place.name}`"
            raise TackroomError(
                "NO_PROFILE", f"{place.name} ships with tackroom, and is read-only", hint
            )
        if not place.is_dir():
            message = f"{nearby(place)} is not a profile's folder"
            raise TackroomError("NO_PROFILE", message, "give -p the folder with profile.yml")
        return place

    def lock_only(self) -> Path | None:
        """The lock's path, if there are no sources to compile."""
        place = self.place()
        if place.is_dir():
            return None if is_profile(place) or is_dsh_profile(place) else place / LOCK
        return None if is_archive(place) else place

    def attempt(self, **changes: Any) -> Compiled:
        if lock := self.lock_only():
            read_manifest(lock)
            message = f"{nearby(lock)} is a lock, and has no sources to compile"
            raise TackroomError("NO_PROFILE", message, "give -p a profile's folder or an archive")
        return compile_at(self.place(), self.options._replace(**changes))

    def compile(self, **changes: Any) -> Compiled:
        """Compile and report. Exits if that fails."""
        compiled = self.attempt(**changes)
        self.settle(compiled.diagnostics)
        return compiled

    def settle(self, diagnostics: list[Diagnostic]) -> None:
        if fails(diagnostics, strict=self.strict):
            if self.form in ("json", "sarif", "github"):
                report_as(self.form, diagnostics, self.anchor())
            if self.form != "github":
                report(diagnostics)
            sys.exit(1)
        report(diagnostics)

    def outcome(self) -> Outcome:
        """The rows, from the sources or else from a lock alone."""
        return outcome_of(lock) if (lock := self.bare_lock()) else self.compile().outcome

    def bare_lock(self) -> Manifest | None:
        """The manifest, if it is all there is: a lock, or the archive of a dsh profile."""
        if is_archive(place := self.place()):
            from ..shipping.archive import read_archive

            manifest = read_archive(place).manifest
            return manifest if "dsh" in manifest.document else None
        if not (lock := self.lock_only()):
            return None
        if self.options.patches or self.options.sets:
            raise click.UsageError("a lock alone cannot take --patch or --set")
        return read_manifest(lock)

    def anchor(self) -> str:
        place = self.place()
        first = (place / name for name in ("profile.yml", "profile.yaml", "package.json"))
        return nearby(next((path for path in first if path.is_file()), place))


def _complete_profile(ctx: click.Context, param: click.Parameter, typed: str) -> list[Any]:
    from click.shell_completion import CompletionItem

    names = [*names_in(default_home() / "profiles"), *shipped(DISTROS)]
    return [name for name in names if name.startswith(typed)] or [CompletionItem(typed, "file")]


def complete_row(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
    with contextlib.suppress(TackroomError, DiagnosticError, OSError):
        chosen = Chosen(ctx.params.get("profile") or ".", Options(default_home(), offline=True))
        return [name for name in chosen.attempt().outcome.rows if name.startswith(typed)]
    return []


_FILE = click.Path(path_type=Path, readable=False)
_PROFILE = click.option(
    "-p",
    "--profile",
    metavar="PROFILE",
    shell_complete=_complete_profile,
    help="A folder, archive or lock; a name in the home or shipped; or dsh:NAME.  [default: .]",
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


def chooses(*, layers: bool = True, formats: tuple[str, ...] = (), fixed: str = "") -> Decorator:
    """Give a command the shared options, gathered into its first argument.

    The first of `formats` is the default. With `fixed`, that is the profile, and `-p` is left out.
    """
    decorators = (
        ([] if fixed else [_PROFILE]) + (_LAYERS if layers else []) + ([] if fixed else [_DSH])
    )
    if len(formats) > 2 or (formats and "json" not in formats):
        choice = click.Choice(formats)
        decorators.append(
            click.option("--format", "form", type=choice, help=f"[default: {formats[0]}]")
        )
    if "json" in formats:
        decorators.append(click.option("--json", "as_json", is_flag=True, help="Print JSON."))

    def decorate(command: Callable[..., Any]) -> Any:
        @functools.wraps(command)
        def gather(**given: Any) -> Any:
            options = Options(
                default_home(),
                patches=given.pop("patches", ()),
                sets=given.pop("sets", ()),
                policies=given.pop("policies", ()),
                use_home=not given.pop("no_home", False),
                offline=given.pop("offline", False),
                dsh_install=given.pop("dsh_install", None),
                tell=lambda text: tell(*text.split(" ", 1)),
            )
            form = given.pop("form", None) or (formats[0] if formats else "text")
            form = "json" if given.pop("as_json", False) else form
            name = fixed or given.pop("profile") or "."
            return command(Chosen(name, options, given.pop("strict", False), form), **given)

        return functools.reduce(lambda f, option: option(f), reversed(decorators), gather)

    return decorate


def example(*lines: str) -> str:
    """An epilog that click does not rewrap."""
    return "\b\nExample:\n" + "\n".join(f"  {line}" for line in lines)
