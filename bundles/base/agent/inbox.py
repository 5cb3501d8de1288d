"""An agent's two queues. Every change is logged first, so a resume finds them as they were."""

from typing import Literal

from tackroom.runtime.session import Event, Message, Session

Queue = Literal["next-turn", "next-step"]


class Inbox:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._queues: dict[Queue, list[Message]] = {"next-turn": [], "next-step": []}
        # What waited in the session that this one was forked from stays with that session.
        for event in session.events[session.header.get("seedLength", 0) :]:
            if event.type == "agent/inbox/spliced":
                self._apply(event)

    def holds(self, queue: Queue) -> bool:
        return bool(self._queues[queue])

    def add(self, queue: Queue, message: Message) -> None:
        if message["role"] != "user":
            raise ValueError("only a message with the role `user` can be queued")
        self._splice(queue, start=len(self._queues[queue]), inserted=[message])

    def claim(self, queue: Queue, count: int | None = None) -> list[Message]:
        """Take the oldest messages, by default all. They never return."""
        if claimed := self._queues[queue][:count]:
            self._splice(queue, start=0, removedCount=len(claimed), inserted=[])
        return claimed

    def waiting(self) -> list[Message]:
        return [*self._queues["next-step"], *self._queues["next-turn"]]

    def withdraw(self, message_id: str) -> None:
        for queue, waiting in self._queues.items():
            ids = [message["id"] for message in waiting]
            if message_id in ids:
                start = ids.index(message_id)
                self._splice(queue, start=start, removedCount=1, inserted=[], outcome="canceled")

    def clear(self) -> None:
        for queue, waiting in self._queues.items():
            if count := len(waiting):
                self._splice(queue, start=0, removedCount=count, inserted=[], outcome="canceled")

    def _splice(self, queue: Queue, **change: object) -> None:
        self._apply(self._session.append("agent/inbox/spliced", {"target": queue, **change}))

    def _apply(self, event: Event) -> None:
        start = event.data["start"]
        end = start + event.data.get("removedCount", 0)
        self._queues[event.data["target"]][start:end] = event.data["inserted"]
