"""One job: its task, its state and its unread output."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Callable, Iterator, Sequence

from tackroom.runtime import Scope, finish
from tackroom.runtime.seams.jobs import JobEnd, JobStatus, Work


def line_of(status: JobStatus) -> str:
    return f"{status.id}: {status.state}" + (f", {status.detail}" if status.detail else "")


class Job:
    """`notify` is called once the job has ended, unless a reader has taken that end."""

    def __init__(self, status: JobStatus, limit: int, notify: Callable[[JobStatus], None]) -> None:
        self.status = status
        self.ended = asyncio.Event()
        self._limit, self._notify = limit, notify
        self._chunks: deque[str] = deque()
        self._size = self._dropped = self._readers = 0
        self._reported = False
        self._releases: list[Callable[[], None]] = []

    def start(self, work: Work, owners: Sequence[Scope]) -> None:
        async def run() -> JobEnd:
            return await work(self._keep)

        with contextlib.ExitStack() as undo:
            for owner in owners:
                self._releases.append(undo.callback(owner.defer(self.stop)))
            undo.pop_all()
        self._task = asyncio.create_task(run())
        self._task.add_done_callback(self._settle)

    async def stop(self) -> None:
        if self.status.state == "running" and self._task.cancel():
            self.status = self.status._replace(state="stopping")
        await finish(self.ended.wait())

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Hold back the notice. Leaving without an exception takes the end, if there is one."""
        self._readers += 1
        try:
            yield
            self._reported |= self.ended.is_set()
        finally:
            self._readers -= 1
            self._report()

    def take_output(self) -> str:
        text = "".join(self._chunks)
        dropped = self._dropped + max(0, len(text) - self._limit)
        self._chunks.clear()
        self._size = self._dropped = 0
        notice = f"[{dropped} earlier characters were dropped]\n" if dropped else ""
        return notice + text[-self._limit :]

    def _keep(self, text: str) -> None:
        self._chunks.append(text)
        self._size += len(text)
        while self._size - len(self._chunks[0]) >= self._limit:
            oldest = len(self._chunks.popleft())
            self._size, self._dropped = self._size - oldest, self._dropped + oldest

    def _settle(self, task: asyncio.Task[JobEnd]) -> None:
        error = None if task.cancelled() else task.exception()
        if task.cancelled() or self.status.state == "stopping":
            self.status = self.status._replace(state="killed")
        else:
            end = JobEnd("failed", str(error) or type(error).__name__) if error else task.result()
            self.status = self.status._replace(state=end.state, detail=end.detail)
        for release in self._releases:
            release()
        self.ended.set()
        self._report()

    def _report(self) -> None:
        if self.ended.is_set() and not self._readers and not self._reported:
            self._reported = True
            self._notify(self.status)
