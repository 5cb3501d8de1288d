"""Results go to stdout, and progress and diagnostics to stderr. Colour is for terminals."""

import json
import os
from collections.abc import Iterable, Sequence

import click

from ..diagnostics import Diagnostic
from ..origins import Origin, Source
from ..reports.text import paint

_SHOWN = 100


def show(lines: Iterable[str], *, err: bool = False) -> None:
    """Print lines that are already safe, because they were made with `paint`."""
    color = False if os.environ.get("NO_COLOR") else bool(os.environ.get("FORCE_COLOR")) or None
    if listed := list(lines):
        click.echo("\n".join(listed), err=err, color=color)


def show_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def tell(verb: str, text: str = "") -> None:
    show([f"{paint(verb, 'good')} {paint(text)}".rstrip()], err=True)


def note(text: str) -> None:
    show([f"{paint('note', 'note')}: {paint(text)}"], err=True)


def report(diagnostics: Sequence[Diagnostic]) -> None:
    if not diagnostics:
        return
    from ..reports.problems import render, summary

    shown = diagnostics
    if len(shown) > _SHOWN:
        shown = sorted(shown, key=lambda diagnostic: diagnostic.severity != "error")[:_SHOWN]
    lines = [line for diagnostic in shown for line in ("", *render(diagnostic))][1:]
    if len(diagnostics) > 1:
        cut = f"; the first {_SHOWN} are shown, and --json gives all" * (shown is not diagnostics)
        lines += ["", paint(summary(diagnostics) + cut, "name")]
    show(lines, err=True)


def report_as(form: str, diagnostics: Sequence[Diagnostic], anchor: str, **more: object) -> None:
    """Report in one of the formats for CI. `anchor` is the file for what has no place."""
    from ..reports import problems

    if form == "json":
        show_json({**more, "diagnostics": [diagnostic.to_json() for diagnostic in diagnostics]})
    elif form == "sarif":
        show_json(problems.sarif(diagnostics, Origin(Source("profile", anchor))))
    elif form == "github":
        show(problems.github(diagnostics))
    else:
        report(diagnostics)


def fails(diagnostics: Iterable[Diagnostic], *, strict: bool = False) -> bool:
    fatal = ("error", "warning") if strict else ("error",)
    return any(diagnostic.severity in fatal for diagnostic in diagnostics)
