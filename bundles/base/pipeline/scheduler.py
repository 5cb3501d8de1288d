"""Orders calls: only bodies overlap, and everything else happens in the model's order."""

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine
from typing import Any, Protocol, TypeVar

from tackroom.runtime import finish
from tackroom.runtime.seams.tools import Call, Result

from .stages import ABORTED, NOT_DISPATCHED, execute, failure_of, review

T = TypeVar("T")


class Job:
    """A call on its way. `call` is set once its tool and arguments are known to be good."""

    def __init__(self, call_id: str, name: str, arguments: str) -> None:
        self.id, self.name, self.arguments = call_id, name, arguments
        self.call: Call | None = None
        self.result: Result | None = None
        self.exclusive = False
        self.committed = asyncio.Event()


class Desk(Protocol):
    """Where a scheduler finds tools and policy, and records what happens."""

    async def resolve(self, job: Job) -> Call: ...
    async def admit(self, call: Call) -> Result | None: ...
    def record_start(self, job: Job) -> None: ...
    def record_result(self, job: Job, result: Result) -> None: ...


class Scheduler:
    """A rolling pool with exclusive barriers. Leaving `async with` aborts and drains it."""

    def __init__(self, desk: Desk, limit: int) -> None:
        self._desk, self._limit = desk, limit
        self._waiting: deque[Job] = deque()
        self._started: deque[Job] = deque()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._changed = asyncio.Event()
        self._aborted = False

    async def __aenter__(self) -> "Scheduler":
        self._driver = asyncio.create_task(self._drive())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._abort()
        await finish(self._driver)

    def submit(self, job: Job) -> None:
        self._waiting.append(job)
        self._changed.set()

    async def result(self, job: Job) -> Result:
        """Wait until a job is committed, or the scheduler has stopped."""
        if not self._driver.done():
            await job.committed.wait()
        return job.result or NOT_DISPATCHED

    def _abort(self) -> None:
        if not self._aborted:
            self._aborted = True
            for task in self._tasks:
                task.cancel()
        self._changed.set()

    async def _drive(self) -> None:
        try:
            while not self._aborted or self._waiting or self._started:
                self._changed.clear()
                if self._started and self._started[0].result:
                    await self._commit(self._started[0], self._started[0].result)
                    self._started.popleft()
                elif not self._waiting or not self._may_start(job := self._waiting[0]):
                    await self._changed.wait()
                elif job.call or job.result or self._aborted:
                    self._started.append(self._waiting.popleft())
                    await self._start(job)
                else:
                    await self._classify(job)
        finally:  # Something is left here only if the scheduler itself failed.
            self._abort()
            await asyncio.gather(*self._tasks, return_exceptions=True)
            for job in (*self._started, *self._waiting):
                job.committed.set()

    def _may_start(self, job: Job) -> bool:
        if self._aborted:
            return True
        if len(self._tasks) >= self._limit or (self._started and self._started[-1].exclusive):
            return False
        return not (job.exclusive and self._started)

    async def _classify(self, job: Job) -> None:
        found = await self._attempt(self._desk.resolve(job), NOT_DISPATCHED)
        if isinstance(found, Result):
            job.result = found
        else:
            job.call, job.exclusive = found, not _is_parallel(found)

    async def _start(self, job: Job) -> None:
        self._desk.record_start(job)
        if job.call and not self._aborted:
            job.result = await self._attempt(self._desk.admit(job.call), NOT_DISPATCHED)
        if self._aborted:
            job.result = job.result or NOT_DISPATCHED
        elif job.call and not job.result:
            self._launch(execute(job.call), NOT_DISPATCHED, lambda r: setattr(job, "result", r))

    async def _commit(self, job: Job, result: Result) -> None:
        if job.call:
            result = await self._attempt(review(job.call, result), ABORTED)
        job.result = result
        self._desk.record_result(job, result)
        job.committed.set()

    async def _attempt(self, stage: Coroutine[Any, Any, T], cancelled: Result) -> T | Result:
        outcome: asyncio.Future[T | Result] = asyncio.get_running_loop().create_future()
        self._launch(stage, cancelled, outcome.set_result)
        return await outcome

    def _launch(
        self, stage: Coroutine[Any, Any, T], cancelled: Result, then: Callable[[T | Result], None]
    ) -> None:
        """Run a stage as a task that an abort cancels, and hand its outcome to `then`."""

        def ended(task: asyncio.Task[T]) -> None:
            self._tasks.remove(task)
            self._changed.set()
            if task.cancelled():
                then(cancelled)
            else:
                then(failure_of(error) if (error := task.exception()) else task.result())

        task = asyncio.create_task(stage)
        self._tasks.add(task)
        task.add_done_callback(ended)


def _is_parallel(call: Call) -> bool:
    try:
        return call.tool.parallel(call.arguments) is True
    except Exception:
        return False
