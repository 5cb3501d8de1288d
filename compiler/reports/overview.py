"""The audits of many profiles: a line for each profile, and each finding once."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tackroom.runtime.values import short

from .audit import Audit
from .problems import summary
from .results import Results
from .results_views import diagnostics_markdown, shared_text
from .text import count, markdown_table, paint, table

_HEAD = ("Profile", "Path", "Version", "Digest", "Rows", "Access", "Findings")


class Overview(NamedTuple):
    """What is kept of one audit for the table. `access` is that of the enabled rows."""

    version: str
    digest: str
    rows: int
    access: Sequence[str]

    @classmethod
    def of(cls, audit: Audit) -> "Overview":
        enabled = [row for row in audit.rows if row.is_enabled]
        access = {kind for row in enabled for kind in audit.powers.access(row)}
        return cls(audit.lock.version, audit.lock.digest, len(audit.rows), sorted(access))


def overview_text(results: Results[Overview]) -> Iterator[str]:
    lines = [[paint(name, "name"), *map(paint, rest)] for name, *rest in _lines(results)]
    yield from table(lines, [title.upper() for title in _HEAD])
    shared = results.diagnostics()
    for found in shared:
        yield from ("", *shared_text(results, found))
    findings = summary([found for found, _ in shared]) or "no findings"
    yield from ("", paint(f"{count(len(results.each), 'profile')}; {findings}", "name"))


def overview_markdown(results: Results[Overview]) -> Iterator[str]:
    yield f"## Audit of {count(len(results.each), 'profile')}"
    yield from ("", "### Findings", "", *diagnostics_markdown(results))
    yield from ("", "### Profiles", "", *markdown_table(_HEAD, _lines(results)))


def _lines(results: Results[Overview]) -> Iterator[Sequence[str]]:
    for result in results.each:
        facts = ["", "not audited", "", ""]
        if seen := result.value:
            facts = [seen.version, short(seen.digest), str(seen.rows), ", ".join(seen.access)]
        yield [result.name, result.path, *facts, summary(result.diagnostics)]
