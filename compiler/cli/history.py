"""`history`, `pin`, `rollback` and `gc`."""

import click

from tackroom.runtime.values import short

from ..project import collect_garbage
from ..reading.text import nearby
from ..reports.commits import commits_text
from ..reports.text import count
from ..sources.places import default_home
from . import many
from .options import Chosen, chooses, example
from .output import Printer, note, show, show_changes, show_json, tell


@click.command(epilog=example("tackroom history", "tackroom history --git -n 20"))
@chooses(layers=False, formats=("text", "json"))
@click.option("--git", "of_git", is_flag=True, help="List the commits that changed the lock.")
@click.option(
    "-n", "most", metavar="N", type=click.IntRange(1), help="With --git, only the last N."
)
def history(chosen: Chosen, of_git: bool, most: int | None) -> None:
    """List the profile's generations, oldest first, and its pins."""
    if of_git:
        _list_commits(chosen, most)
        return
    if most:
        raise click.UsageError("-n goes with --git")
    timeline = chosen.project.timeline()
    if chosen.form == "json":
        show_json(timeline.to_json())
    elif lines := timeline.text():
        show(lines)
    else:
        note(
            "there is no generation yet: each `tackroom lock` that changes something records one,"
            " and --git lists the commits that changed the lock"
        )


def _list_commits(chosen: Chosen, most: int | None) -> None:
    commits = chosen.project.commits(most)
    if chosen.form == "json":
        show_json([each.to_json() for each in commits])
    elif commits:
        show(commits_text(commits))
    else:
        note("no commit has the lock yet")


@click.command(epilog=example("tackroom pin v1", "git add pins"))
@chooses()
@click.argument("name")
@click.option("--force", is_flag=True, help="Move a pin that exists.")
def pin(chosen: Chosen, name: str, force: bool) -> None:
    """Keep the current state as pins/NAME.tar.zst, to be committed."""
    pinned = chosen.project.pin(name, force=force)
    tell("Pinned", f"{short(pinned.lock.digest)} as {nearby(pinned.path)}; commit that file")


@click.command(
    epilog=example(
        "tackroom rollback",
        "tackroom rollback v1 --with-bundles",
        "tackroom rollback git:HEAD~1 --dry-run",
    )
)
@chooses(layers=False, formats=("text", "json"), many=many.rollback)
@click.argument("target", required=False)
@click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")
@click.option("--with-bundles", is_flag=True, help="Restore local bundles and !path files too.")
def rollback(chosen: Chosen, target: str | None, dry_run: bool, with_bundles: bool) -> None:
    """Restore an earlier lock, with profile.yml and patch.yml.

    TARGET is a generation, a digest prefix, a pin, an archive, git:REV or session:ID; by default,
    the previous generation. The present state is saved first, so a second rollback undoes the
    first. With --all, TARGET is git:REV or a pin, and ancestors and policies are restored too.
    """
    restored = chosen.project.rollback(target, with_bundles=with_bundles, dry_run=dry_run)
    if chosen.form == "json":
        show_json(restored.to_json())
        return
    show_changes(restored.changes)
    what = f"{restored.target}: {', '.join(restored.files)}"
    if restored.undo:
        tell("Restored", f"{what}. `tackroom rollback` returns to generation {restored.undo}")
    elif restored.files:
        tell("Would restore", what)
    else:
        tell("Already at", restored.target)
    for line in restored.notes:
        note(line)


@click.command(epilog=example("tackroom gc --keep 10"))
@click.option(
    "--keep",
    metavar="N",
    type=click.IntRange(1),
    help="Keep only each profile's last N generations.",
)
@click.option("--dry-run", is_flag=True, help="Say what would be freed, and free nothing.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def gc(keep: int | None, dry_run: bool, as_json: bool) -> None:
    """Free stored content and environments that nothing needs. Pins and sessions stay."""
    freed = collect_garbage(default_home(), keep, Printer(), dry_run=dry_run)
    if as_json:
        show_json(freed._asdict())
        return
    what = f"{count(freed.generations, 'generation')} and {count(freed.contents, 'stored folder')}"
    if freed.environments:
        what += f", and {count(freed.environments, 'environment')}"
    tell("Would free" if dry_run else "Freed", f"{freed.bytes / 1024:,.0f} KiB: {what}")
