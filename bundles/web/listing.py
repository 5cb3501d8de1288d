"""The session list. A title costs a read of the log, so only those that are asked for are read."""

from collections.abc import Sequence

from tackroom.runtime import JsonObject, Scope, TackroomError
from tackroom.runtime.seams.sessions import Store
from tackroom.runtime.session import Event, Header, Session, text_of

from .logs import Logs

_PAGE = 50


class Listing:
    def __init__(self, scope: Scope, logs: Logs) -> None:
        self._store, self._logs = scope.get("store", Store), logs
        self._titles: dict[str, str] = {}

    async def page(self, search: str, after: str | None) -> JsonObject:
        """The newest sessions whose title or id holds `search`, from behind the id `after`."""
        headers = {header["id"]: header for header in await self._store.list()}
        live = self._logs.live()
        headers |= {name: session.header for name, session in live.items()}
        names = sorted(headers, key=lambda name: (headers[name]["createdAt"], name), reverse=True)
        found: list[JsonObject] = []
        for name in names[names.index(after) + 1 if after in names else 0 :]:
            if len(found) == _PAGE:
                return {"sessions": found, "more": True}
            row = await self._row(headers[name], live.get(name))
            if search.casefold() in f"{row['title']}\n{name}".casefold():
                found.append(row)
        return {"sessions": found, "more": False}

    async def recent(self) -> list[JsonObject]:
        """The sessions that are live here, or lately were."""
        headers = {header["id"]: header for header in self._logs.recent}
        live = self._logs.live()
        headers |= {name: session.header for name, session in live.items()}
        return [await self._row(header, live.get(name)) for name, header in headers.items()]

    async def _row(self, header: Header, live: Session | None) -> JsonObject:
        name = header["id"]
        if live:
            self._titles.pop(name, None)
            title = _title(live.latest("session/title"), live.events)
            return {**header, "title": title, "status": _status(live)}
        if not self._titles.get(name):
            try:
                events = (await self._store.read(name)).events
                named = next((e for e in reversed(events) if e.type == "session/title"), None)
                self._titles[name] = _title(named, events)
            except (TackroomError, LookupError, TypeError):  # Opening it says what is wrong.
                return {**header, "title": "", "status": "unreadable"}
        return {**header, "title": self._titles[name], "status": "stored"}


def _title(named: Event | None, events: Sequence[Event]) -> str:
    if named:
        return str(named.data["title"])
    for event in events:
        source = event.data["source"] if event.type == "user/message" else {}
        if source.get("kind") == "user" or source.get("plugin") == "subagent":
            return " ".join(text_of(event.data["content"])[:400].split())[:80]
    return ""


def _status(session: Session) -> str:
    if not (session.open_turn and (started := session.latest("turn/start"))):
        return "idle"
    asked, decided = session.latest("approval/asked"), session.latest("approval/decided")
    settled = max(started.seq, decided.seq if decided else 0)
    return "asking" if asked and asked.seq > settled else "running"
