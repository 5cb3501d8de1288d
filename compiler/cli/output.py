"""Results go to stdout, and progress and diagnostics to stderr. Colour is for terminals."""

import json
import os
import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..model.diagnostics import Diagnostic
from ..model.origins import Origin, SourceFile
from ..reports.text import paint
from ..sources.files import write_atomically
from ..sources.options import Listener

if TYPE_CHECKING:
    from ..model.references import Reference
    from ..reports.diff import Difference

SHOWN = 100
_MOMENT = 0.2  # Seconds.
_CLEAR_LINE = "\r\x1b[K"


class Printer(Listener):
    """On a terminal, it shows the status on one line once the work has taken a moment."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._is_shown = False

    def status(self, text: str) -> None:
        if self._is_shown:
            click.echo(_CLEAR_LINE, err=True, nl=False, color=True)
        is_terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._is_shown = bool(text) and is_terminal and time.monotonic() - self._started > _MOMENT
        if self._is_shown:
            columns = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            click.echo(paint(text)[: columns - 1] + "\r", err=True, nl=False)

    def progress(self, verb: str, text: str) -> None:
        self.status("")
        tell(verb, text)

    def note(self, text: str) -> None:
        self.status("")
        note(text)

    def report(self, diagnostics: Sequence[Diagnostic]) -> None:
        report(diagnostics)


def show(lines: Iterable[str], *, err: bool = False) -> None:
    """Print lines that are already safe, because they were made with `paint`."""
    color = None  # It is for terminals.
    if os.environ.get("NO_COLOR"):
        color = False
    elif os.environ.get("FORCE_COLOR"):
        color = True
    if listed := list(lines):
        click.echo("\n".join(listed), err=err, color=color)


def show_or_write(lines: Iterable[str], output: Path | None) -> None:
    if output:
        write_atomically(output, click.unstyle("\n".join([*lines, ""])).encode())
        tell("Wrote", str(output))
    else:
        show(lines)


def show_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def show_changes(differences: "Sequence[Difference]") -> None:
    if differences:
        from ..reports.diff_views import diff_text

        show(diff_text(differences))


def show_pushed(reference: "Reference", as_json: bool) -> None:
    if as_json:
        show_json({"reference": str(reference), "tag": reference.tag, "digest": reference.digest})
    else:
        tell("Pushed", str(reference._replace(digest=None)))
        show([paint(str(reference))])


def tell(verb: str, text: str = "") -> None:
    show([f"{paint(verb, 'good')} {paint(text)}".rstrip()], err=True)


def note(text: str) -> None:
    show([f"{paint('note', 'note')}: {paint(text)}"], err=True)


def report(diagnostics: Sequence[Diagnostic]) -> None:
    if not diagnostics:
        return
    from ..reports.problems import render, summary

    shown, total = diagnostics, summary(diagnostics)
    if len(diagnostics) > SHOWN:
        shown = sorted(diagnostics, key=lambda diagnostic: diagnostic.severity != "error")[:SHOWN]
        total += f"; the first {SHOWN} are shown, and --json gives all"
    lines = [line for diagnostic in shown for line in ("", *render(diagnostic))][1:]
    if len(diagnostics) > 1:
        lines += ["", paint(total, "name")]
    show(lines, err=True)


def report_as(form: str, diagnostics: Sequence[Diagnostic], anchor: str, **more: object) -> None:
    """Report in one of the formats for CI. `anchor` is the file for what has no place."""
    from ..reports import problems

    if form == "json":
        show_json({**more, "diagnostics": [diagnostic.to_json() for diagnostic in diagnostics]})
    elif form == "sarif":
        show_json(problems.sarif(diagnostics, Origin(SourceFile("profile", anchor))))
    elif form == "github":
        show(problems.github(diagnostics))
    else:
        report(diagnostics)
