"""An evaluation for a terminal, for a pull request, and as JUnit's XML."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from xml.etree import ElementTree

from tackroom.runtime.values import short

from ...reports.text import count, markdown, markdown_table, paint, table
from .results import Comparison, Evaluation, Tally
from .trials import Trial

_MOST_SETBACKS = 20
_NOT_XML = re.compile("[^\t\n\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


class Setback(NamedTuple):
    """The trials of one scenario that failed, or had an error, for one reason."""

    scenario: str
    times: int
    first: Trial

    @property
    def cells(self) -> list[str]:
        what = (
            f"{self.times} failed" if self.first.status == "failed" else count(self.times, "error")
        )
        return [self.scenario, what, self.first.session or "", *self.first.details[:1]]


def title_of(evaluation: Evaluation, target: int) -> str:
    number, total = evaluation.plan.shard
    part = f", shard {number}/{total}" if total > 1 else ""
    return f"{evaluation.name(target)} ({short(evaluation.plan.targets[target].digest)}{part})"


def figures(evaluation: Evaluation, target: int) -> list[list[str]]:
    """A head, a row for each scenario that ran, and a row for all of them."""
    head = ["Scenario", "Passed", "Rate", "95% interval", "Errors", "Steps", "Tokens", "Time"]
    tallies = [(name, evaluation.tally(target, name)) for name in evaluation.plan.scenarios]
    tallies.append(("(all)", evaluation.tally(target)))
    rows = [[*head, "Cost"], *([name, *_cells(tally)] for name, tally in tallies if tally.trials)]
    return rows if evaluation.prices else [row[:-1] for row in rows]


def _cells(tally: Tally) -> list[str]:
    """Steps, tokens, time and cost are means for one trial."""
    rate = ["", "", ""]
    if score := tally.score:
        low, high = score.interval
        rate = [f"{score.passed}/{score.judged}", f"{score.rate:.0%}", f"{low:.0%} to {high:.0%}"]
    return [
        *rate,
        str(tally.errors),
        f"{tally.steps / tally.trials:.1f}",
        f"{tally.tokens / tally.trials:,.0f}",
        f"{tally.seconds / tally.trials:.1f} s",
        "" if tally.cost is None else f"{tally.cost / tally.trials:.4f}",
    ]


def totals(tally: Tally) -> str:
    sums = [count(tally.steps, "step"), count(tally.tokens, "token"), f"{tally.seconds:,.1f} s"]
    if tally.cost is not None:
        sums.append(f"a cost of {tally.cost:,.4f}")
    return f"Means are for one trial. In all: {count(tally.trials, 'trial')}, {', '.join(sums)}."


def setbacks(evaluation: Evaluation, target: int) -> list[Setback]:
    """Reasons are alike up to what was found, which a real model varies."""
    alike: dict[tuple[str, str], list[Trial]] = {}
    for slot, trial in evaluation.of(target):
        if trial.status != "passed":
            reason = "".join(trial.details[:1]).partition(", and it is ")[0]
            alike.setdefault((slot.scenario, reason), []).append(trial)
    return [Setback(name, len(trials), trials[0]) for (name, _), trials in alike.items()]


def conclusion(evaluation: Evaluation, comparison: Comparison) -> str:
    name, baseline, whole = evaluation.name(comparison.target), evaluation.name(0), comparison.whole
    low, high = map(_points, whole.interval)
    chance = "p < 0.001" if whole.p < 0.001 else f"p = {whole.p:.2g}"
    figure = f"{_points(whole.difference)} points (95% interval {low} to {high}, {chance})"
    if whole.verdict in ("better", "worse"):
        return f"{name} is {whole.verdict} than {baseline}: {figure}."
    sentence = f"No difference was found between {baseline} and {name}: {figure}."
    if whole.verdict == "same":
        return sentence
    return f"{sentence} The runs are too few to tell: raise --runs."


def changes(comparison: Comparison) -> list[list[str]]:
    """The scenarios whose rates differ, the greatest fall first."""
    ranked = sorted(comparison.scenarios.items(), key=lambda pair: pair[1].difference)
    return [[name, f"{_points(c.difference)} points"] for name, c in ranked if c.difference]


def _points(difference: float) -> str:
    points = round(difference * 100)
    return f"{points:+}" if points else "0"


def _shown(found: Sequence[Setback]) -> list[list[str]]:
    rows = [setback.cells for setback in found[:_MOST_SETBACKS]]
    if more := len(found[_MOST_SETBACKS:]):
        rows.append(["", "", "", f"and {more} more, which --json has"])
    return rows


def as_text(evaluation: Evaluation) -> Iterator[str]:
    for target in evaluation.targets:
        head, *rows = figures(evaluation, target)
        yield paint(title_of(evaluation, target), "name")
        yield from table(([*map(paint, row)] for row in rows), head, "  ")
        yield "  " + paint(totals(evaluation.tally(target)), "dim")
        if found := _shown(setbacks(evaluation, target)):
            yield ""
            yield from table(([*map(paint, row)] for row in found), indent="  ")
        yield ""
    for comparison in evaluation.comparisons():
        style = {"better": "good", "worse": "error"}.get(comparison.whole.verdict, "name")
        yield paint(conclusion(evaluation, comparison), style)
        yield from table(([*map(paint, row)] for row in changes(comparison)), indent="  ")
    if any(trial.session and trial.status != "passed" for trial in evaluation.trials.values()):
        yield paint("Open a trial with `tackroom session show ID`.", "dim")


def as_markdown(evaluation: Evaluation) -> Iterator[str]:
    yield "### tackroom eval"
    for comparison in evaluation.comparisons():
        yield from ("", markdown(conclusion(evaluation, comparison)))
        if changed := changes(comparison):
            yield from ("", *markdown_table(("Scenario", "Difference"), changed))
    for target in evaluation.targets:
        head, *rows = figures(evaluation, target)
        yield from ("", f"**{markdown(title_of(evaluation, target))}**", "")
        yield from (*markdown_table(head, rows), "", totals(evaluation.tally(target)))
        if found := _shown(setbacks(evaluation, target)):
            yield from ("", *markdown_table(("Scenario", "Trials", "Session", "Reason"), found))


def as_junit(evaluation: Evaluation) -> str:
    """A suite for each target, and a case for each trial."""
    root = ElementTree.Element("testsuites", name="tackroom eval")
    for target in evaluation.targets:
        name, tally = _xml(evaluation.name(target)), evaluation.tally(target)
        counts = {"tests": tally.trials, "failures": tally.failed, "errors": tally.errors}
        attributes = {key: str(number) for key, number in counts.items()}
        suite = ElementTree.SubElement(
            root, "testsuite", attributes, name=name, time=f"{tally.seconds:.3f}"
        )
        properties = ElementTree.SubElement(suite, "properties")
        digest = _xml(evaluation.plan.targets[target].digest)
        ElementTree.SubElement(properties, "property", name="digest", value=digest)
        for slot, trial in evaluation.of(target):
            title, took = _xml(f"{slot.scenario} #{slot.run}"), f"{trial.seconds:.3f}"
            case = ElementTree.SubElement(suite, "testcase", classname=name, name=title, time=took)
            if trial.status != "passed":
                kind = "failure" if trial.status == "failed" else "error"
                fault = ElementTree.SubElement(case, kind, message=_xml("".join(trial.details[:1])))
                fault.text = _xml("\n".join(trial.details))
            if trial.session:
                ElementTree.SubElement(case, "system-out").text = _xml(f"session {trial.session}")
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, "us-ascii", xml_declaration=True)
    return document.decode()


def _xml(text: str) -> str:
    return _NOT_XML.sub("\ufffd", text)
