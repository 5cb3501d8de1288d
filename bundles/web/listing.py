"""The session list. A store gives only headers, so each log is read once, and a summary kept."""

import time
from collections.abc import Sequence

import attrs

from tackroom.runtime import JsonObject, Scope, TackroomError
from tackroom.runtime.seams.sessions import Store
from tackroom.runtime.session import Event, Header, Session, text_of

from .logs import Logs

_PAGE = 50
_HURRY_SECONDS = 1


@attrs.define
class _Summary:
    """`words` has each word of the conversation once. `length` counts the events taken."""

    used_at: int
    title: str = ""
    words: str = ""
    length: int = 0

    def take(self, events: Sequence[Event]) -> None:
        said = []
        for event in events[self.length :]:
            if event.type in ("turn/start", "turn/end"):
                self.used_at = max(self.used_at, event.time)
            elif event.type == "session/title":
                self.title = str(event.data["title"])
            elif event.type == "assistant/message":
                said.append(text_of(event.data["message"]["content"]))
            elif event.type == "user/message" and _is_typed(event):
                said.append(text_of(event.data["content"]))
                self.title = self.title or " ".join(said[-1][:400].split())[:80]
        if said:
            self.words = " ".join(set(" ".join([self.words, *said]).casefold().split()))
        self.length = len(events)


class Listing:
    def __init__(self, scope: Scope, logs: Logs) -> None:
        self._store, self._logs = scope.get("store", Store), logs
        self._summaries: dict[str, _Summary] = {}

    async def page(self, search: str, after: str | None, *, hurry: bool = False) -> JsonObject:
        """The sessions that hold every word of `search`, last used first, behind the id `after`.

        In a `hurry`, the oldest logs may be left for a later call. `unread` counts those.
        """
        headers, live = await self._headers(), self._logs.live()
        deadline, wanted = time.monotonic() + _HURRY_SECONDS, search.casefold().split()
        found, unread = [], 0
        for header in sorted(headers, key=lambda each: each["createdAt"], reverse=True):
            name = header["id"]
            if hurry and name not in self._summaries and time.monotonic() > deadline:
                unread += 1
                continue
            row = await self._row(header, live.get(name))
            named, words = f"{row['title']}\n{name}".casefold(), self._summaries[name].words
            if all(word in named or word in words for word in wanted):
                found.append(row)
        found.sort(key=lambda row: (row["usedAt"], row["id"]), reverse=True)
        start = next((index + 1 for index, row in enumerate(found) if row["id"] == after), 0)
        end = start + _PAGE
        return {"sessions": found[start:end], "more": end < len(found), "unread": unread}

    async def recent(self) -> list[JsonObject]:
        """The sessions that are live here, or lately were, the last used last."""
        headers = {header["id"]: header for header in self._logs.recent}
        live = self._logs.live()
        headers |= {name: session.header for name, session in live.items()}
        rows = [await self._row(header, live.get(name)) for name, header in headers.items()]
        return sorted(rows, key=lambda row: row["usedAt"])

    async def subagents_of(self, session_id: str) -> list[JsonObject]:
        live = self._logs.live()
        return [
            await self._row(header, live.get(header["id"]))
            for header in await self._headers()
            if header.get("parentSession") == session_id and header.get("origin") == "subagent"
        ]

    async def _headers(self) -> list[Header]:
        headers = {header["id"]: header for header in await self._store.list()}
        headers |= {name: session.header for name, session in self._logs.live().items()}
        return list(headers.values())

    async def _row(self, header: Header, live: Session | None) -> JsonObject:
        name = header["id"]
        status = _status(live) if live else "stored"
        summary = self._summaries.get(name) or _Summary(header["createdAt"])
        try:
            if live:
                summary.take(live.events)
            elif not summary.title or self._logs.lengths[name] > summary.length:
                summary.take((await self._store.read(name)).events)
        except (TackroomError, LookupError, TypeError):  # Opening it says what is wrong.
            status = "unreadable"
        self._summaries[name] = summary
        return {**header, "title": summary.title, "usedAt": summary.used_at, "status": status}


def _is_typed(message: Event) -> bool:
    source = message.data["source"]
    return bool(source.get("kind") == "user" or source.get("plugin") == "subagent")


def _status(session: Session) -> str:
    if not (session.open_turn and (started := session.latest("turn/start"))):
        return "idle"
    asked, decided = session.latest("approval/asked"), session.latest("approval/decided")
    settled = max(started.seq, decided.seq if decided else 0)
    return "asking" if asked and asked.seq > settled else "running"
