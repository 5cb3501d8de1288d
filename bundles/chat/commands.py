"""The commands that start with a slash."""

import difflib
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple, TypeVar, cast, get_args

from tackroom.runtime import TackroomError
from tackroom.runtime.kit.output import one_line
from tackroom.runtime.kit.usage import describe_usage
from tackroom.runtime.seams.agents import Compaction
from tackroom.runtime.seams.approval import Mode, Permissions
from tackroom.runtime.seams.frontend import Inspector
from tackroom.runtime.seams.titles import Titles
from tackroom.runtime.session import Session, text_of

from . import cards
from .chat import Chat

T = TypeVar("T")
LISTED_SESSIONS = 10
HABITS = {"/exit": "/quit", "/clear": "/new", "/?": "/help"}  # From other programs.
KEYS = {
    "Enter": "send; while the agent works, steer it at its next step",
    "Alt-Enter, Ctrl-J": "start a new line",
    "Up, Down, Ctrl-R": "go through or search what you sent before",
    "Ctrl-C": "cancel the turn, or else clear the line",
    "Ctrl-D": "leave",
}


async def obey(chat: Chat, line: str) -> None:
    """Run one of the chat's own commands. All else is a message, unless it is nearly such a one."""
    name, *words = line.split()
    nearest = difflib.get_close_matches(HABITS.get(name, name), COMMANDS, n=1, cutoff=0.75)
    if not (line.startswith("/") and nearest) or name in await chat.offered_commands():
        await chat.send(line)
        return
    chat.say(cards.said(line))
    if not (command := COMMANDS.get(name)):
        hint = f"did you mean {nearest[0]}? To send it as a message, start with a space"
        raise TackroomError("USAGE", f"there is no command {name}", hint)
    if len(words) > len(command.takes.split()) and not command.takes.endswith("..."):
        raise TackroomError("USAGE", f"write it as {name} {command.takes}".strip())
    await command.run(chat, *words)


async def _help(chat: Chat) -> None:
    commands = {f"{name} {command.takes}": command.about for name, command in COMMANDS.items()}
    for name, offered in (await chat.offered_commands()).items():
        commands[f"{name} {offered.hint}"] = offered.description
    rows = {**commands, "": "", **KEYS}
    chat.say(cards.columns(((label, cards.plain(rows[label])) for label in rows), "cyan", 2))


async def _new(chat: Chat) -> None:
    _need_idle(chat)
    await chat.close()
    chat.say("Your next message starts a new session.")


async def _resume(chat: Chat, session_id: str | None = None) -> None:
    if session_id:
        _need_idle(chat)
        if chat.agent and chat.agent.session.id == session_id:
            raise TackroomError("USAGE", "you are in that session")
        await chat.open(await chat.sessions.resume(session_id), "Resumed")
        return
    headers = await chat.sessions.list()
    here = [h for h in headers if h.get("cwd") == str(chat.scope.cwd) and not h["delegationDepth"]]
    rows = []
    for header in here[:LISTED_SESSIONS]:
        try:
            about = _subject(await chat.sessions.inspect(header["id"]))
        except TackroomError as error:
            about = f"({error.code})"
        when = time.strftime("%b %d %H:%M", time.localtime(header["createdAt"] / 1000))
        rows.append((header["id"], cards.plain(f"{when}  {one_line(about, 60)}")))
    chat.say(cards.columns(rows, "cyan", 2) if rows else "No session has run in this folder.")


async def _fork(chat: Chat, turn: str | None = None) -> None:
    _need_idle(chat)
    if not chat.agent or not (session := chat.agent.session).turns:
        raise TackroomError("USAGE", "there is no turn to fork from yet")
    ends = {str(e.data["turn"]): e.seq for e in session.events if e.type == "turn/end"}
    if turn and turn not in ends:
        hint = f"choose one from 1 to {session.turns}"
        raise TackroomError("INVALID_BOUNDARY", f"there is no turn {turn}", hint)
    await chat.open(await chat.sessions.fork(session.id, ends.get(turn or "")), "Forked into")


async def _compact(chat: Chat) -> None:
    compaction = _service(chat, "compaction", Compaction)
    if not chat.agent or not await compaction.compact(chat.agent):
        chat.say("Nothing was compacted.")


async def _permissions(chat: Chat, preset: str | None = None) -> None:
    permissions = _service(chat, "permissions", Permissions)
    session = (await chat.need_agent()).session
    if preset:
        permissions.select(session, cast(Mode, preset))
    asks = "asked about" if permissions.policy(session) == "ask" else "rejected"
    now = f"Permissions: {permissions.preset(session)}. A call that needs approval is {asks}."
    chat.say(now if preset else f"{now}\nChange them with /permissions {'|'.join(get_args(Mode))}")


async def _why(chat: Chat, row: str | None = None, field: str | None = None) -> None:
    inspector = _service(chat, "inspector", Inspector)
    if not row:
        chat.say(f"Ask /why ROW [FIELD] about one of: {', '.join(chat.scope.manifest.rows)}")
        return
    header = chat.agent.session.latest("request/header") if chat.agent else None
    tools = header.data.get("rows", {}).get("tools", ()) if header else ()
    if row not in chat.scope.manifest.rows:
        row = next((tool["row"] for tool in tools if tool["name"] == row), row)
    chat.say(cards.plain(inspector.why(row, field)))


async def _rename(chat: Chat, *words: str) -> None:
    titles = _service(chat, "titles", Titles)
    title = await titles.rename((await chat.need_agent()).session, " ".join(words))
    chat.say(f"This session is now called: {title}")


async def _tokens(chat: Chat) -> None:
    usage = chat.display.usage if chat.display else None
    chat.say(
        f"This session: {describe_usage(usage)}." if usage else "No token use has been reported."
    )


async def _quit(chat: Chat) -> None:
    chat.screen.leave()


def _need_idle(chat: Chat) -> None:
    if chat.agent and chat.agent.status == "running":
        raise TackroomError("BUSY", "a turn is running", "wait for it, or cancel it with Ctrl-C")


def _service(chat: Chat, key: str, seam: Callable[..., T]) -> T:
    if (service := chat.scope.find(key, seam)) is None:
        raise TackroomError("MISSING_PROVIDER", f"nothing in this distribution provides {key!r}")
    return service


def _subject(session: Session) -> str:
    if title := session.latest("session/title"):
        return str(title.data["title"])
    messages = (event.data for event in session.events if event.type == "user/message")
    return next((text_of(m["content"]) for m in messages if m["source"]["kind"] == "user"), "")


class Command(NamedTuple):
    run: Callable[..., Awaitable[None]]
    takes: str
    about: str


COMMANDS = {
    "/help": Command(_help, "", "list commands and keys"),
    "/new": Command(_new, "", "start a new session"),
    "/resume": Command(_resume, "[ID]", "list this folder's sessions, or continue one"),
    "/fork": Command(_fork, "[TURN]", "go on in a copy, made now or after that turn"),
    "/compact": Command(_compact, "", "summarise the history that the model sees"),
    "/permissions": Command(_permissions, "[PRESET]", "show or change what tools may do"),
    "/why": Command(_why, "[ROW] [FIELD]", "say which layer set a row, tool or field"),
    "/rename": Command(_rename, "TITLE...", "give this session a title"),
    "/tokens": Command(_tokens, "", "show the tokens that this session has used"),
    "/quit": Command(_quit, "", "leave"),
}
NAMES = {name: command.about for name, command in COMMANDS.items()}
