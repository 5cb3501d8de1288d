"""Results go to stdout, and progress and diagnostics to stderr. Colour is for terminals."""

import json
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import click

from ..model.diagnostics import Diagnostic
from ..model.origins import Origin, SourceFile
from ..reports.text import paint
from ..sources.options import Listener

if TYPE_CHECKING:
    from ..reports.diff import Difference

_SHOWN = 100


class Printer(Listener):
    def progress(self, verb: str, text: str) -> None:
        tell(verb, text)

    def note(self, text: str) -> None:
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


def show_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def show_changes(differences: "Sequence[Difference]") -> None:
    if differences:
        from ..reports.diff_views import diff_text

        show(diff_text(differences))


def tell(verb: str, text: str = "") -> None:
    show([f"{paint(verb, 'good')} {paint(text)}".rstrip()], err=True)


def note(text: str) -> None:
    show([f"{paint('note', 'note')}: {paint(text)}"], err=True)


def report(diagnostics: Sequence[Diagnostic]) -> None:
    if not diagnostics:
        return
    from ..reports.problems import render, summary

    shown, total = diagnostics, summary(diagnostics)
    if len(diagnostics) > _SHOWN:
        shown = sorted(diagnostics, key=lambda diagnostic: diagnostic.severity != "error")[:_SHOWN]
        total += f"; the first {_SHOWN} are shown, and --json gives all"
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
