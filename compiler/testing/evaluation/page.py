"""An evaluation as one HTML page that loads nothing, and has no script."""

import html
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from string import Template

from tackroom.runtime.kit.output import one_line
from tackroom.runtime.values import printable

from .results import Evaluation
from .views import changes, conclusion, figures, title_of, totals

_COLOURS = 4
_LEFT, _WIDTH, _TOP, _LINE, _GAP = 230, 600, 28, 14, 12  # Of the plot, in pixels.


def as_page(evaluation: Evaluation) -> str:
    frame = Template(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))
    names = ", ".join(map(evaluation.name, evaluation.targets))
    return frame.substitute(title=_text(names), body="\n".join(_body(evaluation)))


def _body(evaluation: Evaluation) -> Iterator[str]:
    for comparison in evaluation.comparisons():
        sentence = _text(conclusion(evaluation, comparison))
        yield f'<p class="verdict {comparison.whole.verdict}">{sentence}</p>'
        if changed := changes(comparison):
            yield _table(("Scenario", "Difference"), changed)
    yield "<h2>Pass rates, with 95% intervals</h2>"
    keys = (
        f'<b class="c{n % _COLOURS}">● {_text(evaluation.name(n))}</b>' for n in evaluation.targets
    )
    yield f'<p class="legend">{" ".join(keys)}</p>'
    yield from _plot(evaluation)
    for target in evaluation.targets:
        head, *rows = figures(evaluation, target)
        yield f"<h2>{_text(title_of(evaluation, target))}</h2>{_table(head, rows)}"
        yield f'<p class="faint">{_text(totals(evaluation.tally(target)))}</p>'
        for slot, trial in evaluation.of(target):
            if trial.status != "passed":
                title = f"{slot.scenario} #{slot.run}, {trial.status}: {''.join(trial.details[:1])}"
                opening = [f"tackroom session show {trial.session}"] if trial.session else []
                lines = _text("\n".join([*trial.details, *opening]))
                yield f"<details><summary>{_text(title)}</summary><pre>{lines}</pre></details>"


def _plot(evaluation: Evaluation) -> Iterator[str]:
    names = [*evaluation.plan.scenarios, None]
    band = len(evaluation.targets) * _LINE + _GAP
    bottom = _TOP + band * len(names)
    yield f'<svg viewBox="0 0 {_LEFT + _WIDTH + 30} {bottom}" role="img" aria-label="Pass rates">'
    for percent in range(0, 101, 25):
        x = _x(percent / 100)
        yield f'<path class="grid" d="M{x} {_TOP - 6}V{bottom}"/>'
        yield f'<text x="{x}" y="14" text-anchor="middle">{percent}%</text>'
    for index, name in enumerate(names):
        top = _TOP + index * band
        label = _text(one_line(name or "(all)", 32))
        yield f'<text x="{_LEFT - 14}" y="{top + band / 2 + 4}" text-anchor="end">{label}</text>'
        for target in evaluation.targets:
            if score := evaluation.tally(target, name).score:
                y, (low, high) = top + _GAP / 2 + _LINE * (target + 0.5), score.interval
                tip = _text(f"{evaluation.name(target)}: {score.passed}/{score.judged}")
                yield (
                    f'<g class="c{target % _COLOURS}"><title>{tip}</title>'
                    f'<path d="M{_x(low)} {y}H{_x(high)}"/>'
                    f'<circle cx="{_x(score.rate)}" cy="{y}" r="4"/></g>'
                )
    yield "</svg>"


def _x(rate: float) -> int:
    return _LEFT + round(rate * _WIDTH)


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        return f"<tr>{''.join(f'<{tag}>{_text(cell)}</{tag}>' for cell in cells)}</tr>"

    return f"<table>{line('th', head)}{''.join(line('td', row) for row in rows)}</table>"


def _text(text: str) -> str:
    return html.escape(printable(text))
