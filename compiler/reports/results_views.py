"""What many profiles share, for a terminal, for CI and for a pull request."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ..model.diagnostics import Diagnostic
from ..model.origins import Origin, SourceFile
from .problems import render
from .results import NAMED, Results, Shared, is_own_lock
from .text import count, markdown, markdown_table, paint

if TYPE_CHECKING:
    from .unified import Excerpts

_RELATED = 4


def shared_text(
    results: Results[Any], shared: Shared[Diagnostic], most_named: int = NAMED
) -> Iterator[str]:
    found, profiles = shared
    if len(profiles) > 1 and is_own_lock(found.origin):
        found = found._replace(origin=None)
    yield from render(found._replace(related=found.related[:_RELATED], hint=None))
    if more := len(found.related[_RELATED:]):
        yield f"  {paint('note', 'note')}: and {count(more, 'more related place')}"
    yield f"  {paint('in', 'note')}: {paint(results.reach(profiles, most_named))}"
    if found.hint:
        yield f"  {paint('hint', 'good')}: {paint(found.hint)}"


def for_ci(results: Results[Any]) -> list[Diagnostic]:
    """Each diagnostic once, at a place, and with the profiles that it reaches in its message."""
    anchors = {results.label(result): result.anchor for result in results.each}
    return [
        found._replace(
            message=f"{found.message}\nin: {results.reach(profiles)}",
            origin=found.origin or Origin(SourceFile("profile", anchors[profiles[0]])),
        )
        for found, profiles in results.diagnostics()
    ]


def changes_text(results: Results[Any], excerpts: "Excerpts | None" = None) -> Iterator[str]:
    """The changes, under a heading for each set of profiles that some of them reach."""
    from .diff_views import diff_text

    by_profiles: dict[tuple[str, ...], list[Any]] = {}
    for change, profiles in results.changes():
        by_profiles.setdefault(tuple(profiles), []).append(change)
    for index, (reached, changes) in enumerate(by_profiles.items()):
        if index:
            yield ""
        yield paint(f"In {results.reach(reached)}", "name")
        yield from (f"  {line}" for line in diff_text(changes, excerpts))


def changes_markdown(results: Results[Any], excerpts: "Excerpts | None") -> Iterator[str]:
    from .diff_views import Cited, classes_markdown

    shared = results.changes()
    changed = sum(bool(result.changes) for result in results.each)
    of_all = count(len(results.each), "profile")
    title = f"{count(len(shared), 'change')} in {changed:,} of" if shared else "no changes in"
    failed = f"; {len(results.failed):,} could not be compared" if results.failed else ""
    yield f"### tackroom: {title} {of_all}{failed}"
    cited = [Cited(c, _cite(results, c.origin), results.reach(profiles)) for c, profiles in shared]
    yield from classes_markdown(cited, excerpts)
    if results.failed:
        yield from ("", "**Not compared**", "")
        yield from (f"- {markdown(result.path)}" for result in results.failed)


def diagnostics_markdown(results: Results[Any]) -> Sequence[str]:
    rows = [
        (d.severity, d.code, d.message, _cite(results, d.origin), results.reach(profiles))
        for d, profiles in results.diagnostics()
    ]
    head = ("Severity", "Code", "Finding", "Place", "Profiles")
    return markdown_table(head, rows) if rows else ["None."]


def _cite(results: Results[Any], origin: Origin | None) -> str:
    return f"{origin.layer} ({results.cite(origin)})" if origin else ""
