"""Orders calls: only bodies overlap, and everything else happens in the model's order."""

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine
from typing import Any, Protocol, TypeVar

from tackroom.runtime import finish
from tackroom.runtime.seams.tools import Call, Result

from .stages import ABORTED, NOT_DISPATCHED, execute, failure_of, redacted, review

T = TypeVar("T")


class PendingCall:
    """A call on its way. `call` is set once its tool and arguments are known to be good."""

    def __init__(self, call_id: str, name: str, arguments: str) -> None:
        self.id, self.name, self.arguments = call_id, name, arguments
        self.call: Call | None = None
        self.result: Result | None = None
        self.exclusive = False
        self.committed = asyncio.Event()


class CallSource(Protocol):
    """Where a scheduler finds tools and policy, and records what happens."""

    async def resolve(self, pending: PendingCall) -> Call: ...
    async def admit(self, call: Call) -> Result | None: ...
    def record_start(self, pending: PendingCall) -> None: ...
    def record_result(self, pending: PendingCall, result: Result) -> None: ...


class Scheduler:
    """A rolling pool with exclusive barriers. Leaving `async with` aborts and drains it."""

    def __init__(self, source: CallSource, limit: int) -> None:
        self._source, self._limit = source, limit
        self._waiting: deque[PendingCall] = deque()
        self._started: deque[PendingCall] = deque()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._changed = asyncio.Event()
        self._aborted = False

    async def __aenter__(self) -> "Scheduler":
        self._driver = asyncio.create_task(self._drive())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._abort()
        await finish(self._driver)

    def submit(self, pending: PendingCall) -> None:
        self._waiting.append(pending)
        self._changed.set()

    async def result(self, pending: PendingCall) -> Result:
        """Wait until a call is committed, or the scheduler has stopped."""
        if not self._driver.done():
            await pending.committed.wait()
        return pending.result or NOT_DISPATCHED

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
                elif self._waiting and self._may_start(self._waiting[0]):
                    await self._advance(self._waiting[0])
                else:
                    await self._changed.wait()
        finally:  # Something is left here only if the scheduler itself failed.
            self._abort()
            await asyncio.gather(*self._tasks, return_exceptions=True)
            for pending in (*self._started, *self._waiting):
                pending.committed.set()

    async def _advance(self, pending: PendingCall) -> None:
        """Start the first waiting call, or else find out what it is, so that it can start next."""
        if pending.call or pending.result or self._aborted:
            self._started.append(self._waiting.popleft())
            await self._start(pending)
        else:
            await self._classify(pending)

    def _may_start(self, pending: PendingCall) -> bool:
        if self._aborted:
            return True
        if len(self._tasks) >= self._limit or (self._started and self._started[-1].exclusive):
            return False
        return not (pending.exclusive and self._started)

    async def _classify(self, pending: PendingCall) -> None:
        found = await self._attempt(self._source.resolve(pending), NOT_DISPATCHED)
        if isinstance(found, Result):
            pending.result = found
        else:
            pending.call, pending.exclusive = found, not _is_parallel(found)

    async def _start(self, pending: PendingCall) -> None:
        self._source.record_start(pending)
        if pending.call and not self._aborted:
            pending.result = await self._attempt(self._source.admit(pending.call), NOT_DISPATCHED)
        if self._aborted:
            pending.result = pending.result or NOT_DISPATCHED
        elif pending.call and not pending.result:
            self._launch(
                execute(pending.call), NOT_DISPATCHED, lambda r: setattr(pending, "result", r)
            )

    async def _commit(self, pending: PendingCall, result: Result) -> None:
        if pending.call:
            # Before the review, since a listener may store the text; and after, as one may fail.
            reviewing = review(pending.call, redacted(pending.call, result))
            result = redacted(pending.call, await self._attempt(reviewing, ABORTED))
        pending.result = result
        self._source.record_result(pending, result)
        pending.committed.set()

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
