"""`check`, `lock`, `audit`, `diff`, `build` and `rollback`, given `--all` or several `-p`.

Each says whether all is well. The commands for one profile load this file too, so the views are
imported on use.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from ..model.origins import Origin, SourceFile
from ..project import Project, UsageError, Workspace
from ..reading.text import nearby
from ..reports.results import NAMED, Results
from ..reports.text import count, paint
from ..sources.options import Packing
from .output import SHOWN, note, show, show_json, show_or_write, tell

_FOR_CI = ("github", "sarif")


def check(workspace: Workspace, form: str) -> bool:
    results = workspace.check()
    if form == "json":
        show_json(results.to_json())
    elif form in _FOR_CI:
        show(_for_ci(results, form))
    else:
        show_report(results, "Checked")
    return not results.failed


def lock(workspace: Workspace, form: str, *, check: bool, probe: bool) -> bool:
    prepare = probe_of if probe else None
    if check:
        results = workspace.drift(itemised=form != "text", prepare=prepare)
    else:
        results = workspace.lock(prepare)
    if form == "json":
        show_json(results.to_json(lambda locked: locked._asdict(), with_changes=True))
    elif form in _FOR_CI:
        show(_for_ci(results, form))
    elif results.failed and not check:
        show_report(results, "Locked", if_failed="; no lock was written")
    else:
        _show_changes(results)
        changed = sum(locked.changed for locked in results.values)
        if changed:
            show_report(results, "Locked", if_well=f", of which {changed:,} changed")
        else:
            show_report(results, "Up to date:")
    return not results.failed


def probe_of(project: Project) -> Project:
    from ..sessions.probe import probed
    from .host import host

    return host(lambda: probed(project))


def audit(workspace: Workspace, form: str, *, output: Path | None) -> bool:
    from ..reports.overview import Overview, overview_markdown, overview_text
    from ..reports.page.matrix import Columns, matrix_page

    results: Results[Any]
    lines: Iterable[str]
    if form == "json":
        results = workspace.audit(lambda report: report.to_json())
        lines = [json.dumps(results.to_json(dict), indent=2)]
    elif form == "html":
        results = workspace.audit(Columns().keep)
        lines = [matrix_page(results)]
    else:
        results = workspace.audit(Overview.of)
        view = overview_markdown if form == "markdown" else overview_text
        lines = _for_ci(results, form) if form in _FOR_CI else view(results)
    show_or_write(lines, output)
    if results.failed and (output or form == "html"):
        show_report(results, "Audited")
    return not results.failed


def diff(
    workspace: Workspace,
    form: str,
    *,
    old: str,
    new: str | None,
    exit_code: bool,
    content: bool | None,
) -> bool:
    from ..reports.results_views import changes_markdown, changes_text
    from ..reports.unified import Excerpts

    if form == "html":
        raise UsageError("--format html compares the states of one profile", "choose one with -p")
    shows_words = wants_words(form, content)
    results = workspace.diff(old, new, fetches=shows_words)
    changes = [shared.item for shared in results.changes()]
    excerpts = Excerpts(changes, of_all=bool(content)) if shows_words else None
    differing = sum(results.values)
    if form == "json":
        show_json(results.to_json(with_changes=True, excerpts=excerpts))
    else:
        show((changes_markdown if form == "markdown" else changes_text)(results, excerpts))
        if differing:
            show_report(results, "Compared", if_well=f", of which {differing:,} changed")
        else:
            show_report(results, "No changes in")
    return not results.failed and not (exit_code and differing)


def wants_words(form: str, content: bool | None) -> bool:
    """`content` is None without --content or --no-content."""
    return form == "markdown" if content is None else content


def build(
    workspace: Workspace,
    form: str,
    *,
    kind: Literal["archive", "wheel", "pex", "image"],
    output: str | None,
    with_home: bool,
    target: str | None,
    key: Path | None,
    base: str | None,
    platform: str | None,
) -> bool:
    packing = Packing(key, base, platform)
    results = workspace.build(kind, output, with_home=with_home, target=target, packing=packing)
    if form == "json":
        show_json(results.to_json(lambda b: {"artifact": {**b._asdict(), "path": str(b.path)}}))
    else:
        show(paint(nearby(built.path)) for built in results.values)
        show_report(results, "Built")
    return not results.failed


def rollback(
    workspace: Workspace, form: str, *, target: str | None, dry_run: bool, with_bundles: bool
) -> bool:
    results = workspace.rollback(target, with_bundles=with_bundles, dry_run=dry_run)
    changed = sum(bool(restored.files) for restored in results.values)
    if form == "json":
        show_json(results.to_json(lambda restored: restored.to_json(), with_changes=True))
    elif results.failed:
        show_report(results, "Restored", if_failed="; nothing was restored")
    elif not changed:
        show_report(results, "Nothing to restore in")
    else:
        _show_changes(results)
        verb, undo = (
            ("Would restore", "")
            if dry_run
            else ("Restored", ". `tackroom rollback --all` undoes it")
        )
        show_report(results, verb, if_well=f", of which {changed:,} changed{undo}")
    return not results.failed


def show_report(
    results: Results[Any], verb: str, *, if_well: str = "", if_failed: str = ""
) -> None:
    """Each note and diagnostic once, and then how the profiles fared."""
    show_diagnostics(results)
    profiles = count(len(results.each), "profile")
    if not results.failed:
        tell(verb, profiles + if_well)
        return
    failed = results.reach([results.label(result) for result in results.failed])
    if len(results.failed) < len(results.each):
        failed = f"{len(results.failed):,} of {profiles} ({failed})"
    show([f"{paint('Failed:', 'error')} {paint(failed + if_failed)}"], err=True)


def show_diagnostics(results: Results[Any], most_named: int = NAMED) -> None:
    for text, profiles in results.notes():
        note(f"{text} (in {results.reach(profiles)})")
    if not (shared := results.diagnostics()):
        return
    from ..reports.results_views import shared_text

    for found in shared[:SHOWN]:
        show([*shared_text(results, found, most_named), ""], err=True)
    if len(shared) > SHOWN:
        note(f"the first {SHOWN} of {len(shared):,} are shown, and --json gives all")


def _show_changes(results: Results[Any]) -> None:
    if any(result.changes for result in results.each):
        from ..reports.results_views import changes_text

        show(changes_text(results))


def _for_ci(results: Results[Any], form: str) -> Iterable[str]:
    from ..reports import problems
    from ..reports.results_views import for_ci

    if form == "github":
        return problems.github(for_ci(results))
    root = Origin(SourceFile("workspace", nearby(results.root)))
    return [json.dumps(problems.sarif(for_ci(results), root), indent=2)]
