"""One job: its task, its state and its unread output."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator, Sequence

from tackroom.runtime import Scope, finish
from tackroom.runtime.kit.output import BoundedText
from tackroom.runtime.seams.jobs import JobEnd, JobStatus, Work


def line_of(status: JobStatus) -> str:
    return f"{status.id}: {status.state}" + (f", {status.detail}" if status.detail else "")


class Job:
    """`notify` is called once the job has ended, unless `read` or `kill` has reported its end."""

    def __init__(self, status: JobStatus, limit: int, notify: Callable[[JobStatus], None]) -> None:
        self.status = status
        self.ended = asyncio.Event()
        self._notify = notify
        self._unread = BoundedText(tail=limit)
        self._readers = 0
        self._reported = False
        self._releases: list[Callable[[], None]] = []

    def start(self, work: Work, owners: Sequence[Scope]) -> None:
        async def run() -> JobEnd:
            return await work(self._unread.add)

        self._redact = owners[0].redact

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
        """Delay the notice. If the job has ended when the block does, no notice is sent."""
        self._readers += 1
        try:
            yield
            self._reported |= self.ended.is_set()
        finally:
            self._readers -= 1
            self._report()

    def take_output(self) -> str:
        excerpt = self._unread.excerpt()
        self._unread.clear()
        return excerpt.join(f"[{excerpt.omitted} earlier characters were dropped]\n")

    def _settle(self, task: asyncio.Task[JobEnd]) -> None:
        error = None if task.cancelled() else task.exception()
        if task.cancelled() or self.status.state == "stopping":
            self.status = self.status._replace(state="killed")
        else:
            end = JobEnd("failed", str(error) or type(error).__name__) if error else task.result()
            self.status = self.status._replace(state=end.state, detail=self._redact(end.detail))
        for release in self._releases:
            release()
        self.ended.set()
        self._report()

    def _report(self) -> None:
        if self.ended.is_set() and not self._readers and not self._reported:
            self._reported = True
            self._notify(self.status)
