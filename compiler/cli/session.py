"""`session` and its subcommands."""

import functools
import json
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import click

from tackroom.runtime import App, TackroomError
from tackroom.runtime.seams.sessions import Sessions, Store
from tackroom.runtime.session import Session

from ..model.diagnostics import diagnostics_of
from ..project import UsageError
from ..reports.text import count, paint, table
from ..sessions import records, views
from ..sessions.opening import find_session, open_sessions
from .host import host
from .options import Chosen, chooses, example
from .output import note, report, show, show_json, tell

_ID = click.argument("name", metavar="ID")
_REPORT = ("text", "json")


@click.group(epilog=example("tackroom session list", "tackroom session show last"))
def session() -> None:
    """Read, check, fork and replay stored sessions.

    They are read from the store of the profile that -p names: by default the one in this folder,
    else `headless`. Without -p, only shipped code boots. An ID may be shortened to any unique
    start or end, or be `last`.
    """


def _command(
    *examples: str, formats: tuple[str, ...] = (), name: str | None = None, whole: bool = False
) -> Callable[[Callable[..., Awaitable[int | None]]], click.Command]:
    """Make a subcommand of `async def work(app, chosen, ...)`, with its ID resolved."""

    def decorate(work: Callable[..., Awaitable[int | None]]) -> click.Command:
        @functools.wraps(work)
        def run(chosen: Chosen, **given: Any) -> None:
            async def inside() -> int | None:
                async with open_sessions(chosen.given, chosen.options, whole=whole) as app:
                    if given.get("name"):
                        given["name"] = await find_session(app, given["name"])
                    return await work(app, chosen, **given)

            sys.exit(host(inside) or 0)

        return session.command(name, epilog=example(*examples))(chooses(formats=formats)(run))

    return decorate


@_command("tackroom session list --json", formats=_REPORT, name="list")
async def list_sessions(app: App, chosen: Chosen) -> None:
    """List the sessions, newest first."""
    headers = await app.get("sessions", Sessions).list()
    if chosen.form == "json":
        show_json(headers)
    elif headers:
        show(table(map(views.summary, headers), ("ID", "STARTED", "MANIFEST", "FROM", "FOLDER")))
    else:
        note('there is no session yet; try `tackroom run -p demo "hello"`')


@_command("tackroom session show last", formats=_REPORT, name="show")
@_ID
async def show_session(app: App, chosen: Chosen, name: str) -> None:
    """Print a transcript, and the row and layer behind each prompt section and tool."""
    store = app.get("store", Store)
    found = Session(*await store.read(name))
    described = await views.describe(found, store)
    if chosen.form == "json":
        show_json(described)
    else:
        show([*views.overview(described), *views.transcript(found)])


@_command("tackroom session export last > session.jsonl")
@_ID
async def export(app: App, chosen: Chosen, name: str) -> None:
    """Print the header, and then each event, as JSON lines."""
    header, events = await app.get("store", Store).read(name)
    lines = [{"type": "session", **header}, *(event.to_json() for event in events)]
    click.echo("\n".join(map(json.dumps, lines)))


@_command("tackroom session request last --step 2", formats=_REPORT)
@_ID
@click.option(
    "--step", type=click.IntRange(1), help="Counted over the session.  [default: the last]"
)
@click.option("--turn", type=click.IntRange(1), help="Count --step within this turn.")
async def request(app: App, chosen: Chosen, name: str, step: int | None, turn: int | None) -> None:
    """Print, as JSON, exactly what the model saw at one step."""
    show_json(records.request_at(await app.get("store", Store).read(name), turn, step)._asdict())


@_command("tackroom session verify last", "tackroom session verify --all", formats=_REPORT)
@click.argument("name", metavar="[ID]", required=False)
@click.option("--all", "every", is_flag=True, help="Verify every session.")
async def verify(app: App, chosen: Chosen, name: str | None, every: bool) -> int:
    """Rebuild every request from the stored log, and check its digest."""
    if bool(name) == every:
        raise UsageError("give an ID, or --all")
    store, checked = app.get("store", Store), []
    with records.complaints() as unreadable:
        names = [name] if name else [header["id"] for header in await store.list()]
    for each in names:
        try:
            requests = records.verify(await store.read(each))
        except TackroomError as error:
            checked.append({"id": each, "ok": False, "code": error.code, "message": error.message})
            report(diagnostics_of(error))
        else:
            checked.append({"id": each, "ok": True, "requests": requests})
            if chosen.form == "text":
                show([f"{paint('Verified', 'good')} {paint(each)}: {count(requests, 'request')}"])
    if chosen.form == "json":
        show_json(checked if every else checked[0])
    return 1 if unreadable or not all(entry["ok"] for entry in checked) else 0


@_command("tackroom session fork last --boundary 41", formats=_REPORT)
@_ID
@click.option("--boundary", metavar="SEQ", type=int, help="The last event to keep.  [default: all]")
async def fork(app: App, chosen: Chosen, name: str, boundary: int | None) -> None:
    """Start a new session from another's history, and print its ID."""
    sessions = app.get("sessions", Sessions)
    forked = await sessions.fork(name, boundary)
    await sessions.close(forked)
    _announce(chosen, forked)


@_command("tackroom session replay last --patch new-prompt.yml", formats=_REPORT, whole=True)
@_ID
async def replay(app: App, chosen: Chosen, name: str) -> int:
    """Run the recorded model output through this profile, and show where requests first differ.

    No model is called, no tool body runs and no session is stored. It exits 1 if they differ.
    """
    from ..sessions.replay import Replay

    outcome = await Replay(await app.get("sessions", Sessions).inspect(name)).run(app)
    if chosen.form == "json":
        show_json(outcome)
    else:
        show(views.replayed(outcome))
    return 1 if outcome["difference"] else 0


@_command("tackroom session repair 88c51833", formats=_REPORT)
@_ID
async def repair(app: App, chosen: Chosen, name: str) -> None:
    """Mend a session after a crash, or copy what is sound in a damaged one to a new session."""
    sessions, store = app.get("sessions", Sessions), app.get("store", Store)
    mended = await records.repair(name, sessions, store, chosen.options.listener)
    _announce(chosen, mended)


@_command("tackroom session delete 88c51833")
@_ID
async def delete(app: App, chosen: Chosen, name: str) -> None:
    """Delete a session for good."""
    await app.get("store", Store).delete(name)
    tell("Deleted", name)


@_command(
    "tackroom session copy last --to ./fleet",
    "tackroom session copy --all --to-set store.use=base/sqlite-store",
)
@click.argument("name", metavar="[ID]", required=False)
@click.option("--all", "every", is_flag=True, help="Copy every session that the other store lacks.")
@click.option("--to", metavar="PROFILE", help="The profile whose store receives.  [default: -p]")
@click.option("--to-patch", type=click.Path(path_type=Path), multiple=True, help="--patch for it.")
@click.option("--to-set", metavar="FIELD=VALUE", multiple=True, help="--set for it.")
@click.option("--move", is_flag=True, help="Delete the original once the copy reads back the same.")
async def copy(
    app: App, chosen: Chosen, name: str | None, every: bool, move: bool, **to: Any
) -> None:
    """Copy sessions, with their IDs and manifests, to another store."""
    if bool(name) == every or not any(to.values()):
        raise UsageError("give an ID or --all, and --to, --to-patch or --to-set")
    options = chosen.options._replace(patches=to["to_patch"], sets=to["to_set"])
    async with open_sessions(to["to"] or chosen.given, options) as other:
        source, target = app.get("store", Store), other.get("store", Store)
        present = {header["id"] for header in await target.list()} if every else set()
        for each in [name] if name else [header["id"] for header in await source.list()]:
            if each in present:
                note(f"{each} is there already")
                continue
            stored = await records.copy(each, source, target)
            if move:
                await source.delete(each)
            tell("Moved" if move else "Copied", f"{each} ({count(len(stored.events), 'event')})")


def _announce(chosen: Chosen, made: Session) -> None:
    if chosen.form == "json":
        show_json(made.header)
    else:
        show([paint(made.id)])
