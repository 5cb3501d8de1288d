"""The plugin `base/compaction`: decides when a session is shortened, and by how much."""

import asyncio
import weakref
from collections.abc import Awaitable, Callable, Sequence

import attrs

from tackroom.runtime import Scope, TackroomError, plugin
from tackroom.runtime.seams.agents import PRE_STEP, REQUEST_ERROR, Agent, Batch, FailedAttempt, Step
from tackroom.runtime.seams.models import Model
from tackroom.runtime.session import Session

from .compaction_size import Meter, estimate, estimate_nodes, message_of
from .compaction_spans import oldest_span, prune
from .compaction_summary import PLUGIN, is_locked, route_of, summarise

OVERFLOW = "CONTEXT_WINDOW_EXCEEDED"


@attrs.frozen(kw_only=True)
class Config:
    threshold: float
    keep: float
    prune_over: int
    prune_head: int
    prune_tail: int
    summary_tokens: int


class _State:
    def __init__(self) -> None:
        self.meter = Meter()
        self.working = asyncio.Lock()
        self.overflowed_in: object = None


class Compactor:
    """The service `compaction`, and its two listeners."""

    def __init__(self, config: Config, scope: Scope) -> None:
        self._config, self._scope = config, scope
        self._states: weakref.WeakKeyDictionary[Session, _State] = weakref.WeakKeyDictionary()

    async def compact(self, agent: Agent) -> bool:
        """Summarise all but the last round. Raises `BUSY` during a turn or another compaction."""
        session, model = agent.session, await self._model()
        state = self._state(session)
        if agent.status != "idle" or state.working.locked() or is_locked(session):
            hint = "try again once it is idle"
            raise TackroomError("BUSY", "the session is in a turn or a compaction", hint)
        async with state.working:  # No pruning: a result is rewritten only inside a turn.
            return await self._summarise(session, model, 0)

    async def before_step(self, step: Step, proceed: Callable[[Step], Awaitable[Batch]]) -> Batch:
        if step.messages or step.step > 1:
            # Waits for a compaction on request, which must not land in the middle of a step.
            async with self._state(step.agent.session).working:
                await self._relieve(step)
        return await proceed(step)

    async def on_error(
        self, attempt: FailedAttempt, proceed: Callable[[FailedAttempt], Awaitable[bool]]
    ) -> bool:
        session = attempt.agent.session
        state = self._state(session)
        first = state.overflowed_in != session.open_step
        if attempt.failure["code"] == OVERFLOW and first and not is_locked(session):
            state.overflowed_in = session.open_step
            # The estimate has just proved wrong and there is one retry, so both means are used.
            pruned = self._prune(session)
            if await self._summarise(session, await self._model(), 0) or pruned:
                return True
        return await proceed(attempt)

    async def _relieve(self, step: Step) -> None:
        session, model = step.agent.session, await self._model()
        window = model.route(route_of(session, model)).context_window
        if not window or is_locked(session):
            return
        meter = self._state(session).meter
        room = self._config.threshold * window - estimate(step.messages)
        if meter.size(session) < room or (self._prune(session) and meter.size(session) < room):
            return
        ended = session.latest("compaction/end")
        if ended and "error" in ended.data and ended.data["turn"] == step.turn:
            return  # Paying for the same failure at every step would help nobody.
        await self._summarise(session, model, int(self._config.keep * window))

    def _prune(self, session: Session) -> bool:
        config = self._config
        return prune(session, config.prune_over, config.prune_head, config.prune_tail)

    async def _summarise(self, session: Session, model: Model, keep_tokens: int) -> bool:
        span = oldest_span(session, session.surface, keep_tokens)
        while session.latest("request/header") and not _is_summarised(session, span):
            error = await summarise(session, model, span, self._config.summary_tokens)
            if error != OVERFLOW:
                return error is None
            # Even the span is too much for the model, as after a switch to a smaller one.
            span = oldest_span(session, span, estimate_nodes(session, span) // 2)
        return False

    async def _model(self) -> Model:
        await self._scope.settled()
        return self._scope.get("model", Model)

    def _state(self, session: Session) -> _State:
        return self._states.get(session) or self._states.setdefault(session, _State())


def _is_summarised(session: Session, span: Sequence[int]) -> bool:
    """Say whether a span holds nothing but an earlier summary, or nothing at all."""
    return all(message_of(session.events[seq])["source"].get("plugin") == PLUGIN for seq in span)


@plugin
async def apply(config: Config, scope: Scope) -> None:
    compactor = Compactor(config, scope)
    scope.provide("compaction", compactor)
    # First, so that listeners which send again what a summary hides see the new surface.
    scope.on(PRE_STEP, compactor.before_step, prepend=True)
    scope.on(REQUEST_ERROR, compactor.on_error)
