"""The plugin `base/retry`: tries a failed model request again, and logs that it does."""

import asyncio
import os
from collections.abc import Awaitable, Callable

import attrs

from tackroom.runtime import Scope, plugin
from tackroom.runtime.seams.agents import REQUEST_ERROR, FailedAttempt
from tackroom.runtime.session import Failure

JITTER = 0.1
RETRIED = {
    "EMPTY_RESPONSE",
    "INSUFFICIENT_SYSTEM_RESOURCE",
    "RATE_LIMIT",
    "SERVER",
    "STREAM_CLOSED",
    "TIMEOUT",
    "TRANSPORT",
}


@attrs.frozen(kw_only=True)
class Config:
    max_retries: int
    initial_delay_ms: int
    max_delay_ms: int
    max_retry_after_ms: int


def _delay_ms(config: Config, failure: Failure, retry: int) -> int | None:
    """How long to wait before the retry with this number, or None to give up."""
    import random

    if failure["code"] not in RETRIED or retry > config.max_retries:
        return None
    asked = failure.get("providerRetryAfterMs", 0)
    if asked > 0:
        return asked if asked <= config.max_retry_after_ms else None
    delay: int = min(config.initial_delay_ms * 2 ** (retry - 1), config.max_delay_ms)
    return round(delay * random.uniform(1 - JITTER, 1 + JITTER))


@plugin
async def apply(config: Config, scope: Scope) -> None:
    async def on_error(
        attempt: FailedAttempt, proceed: Callable[[FailedAttempt], Awaitable[bool]]
    ) -> bool:
        session = attempt.agent.session
        step, last = session.open_step or {}, session.latest("llm/retry")
        # Counted from the log, since an attempt that compaction repeated is no retry.
        retry = 1
        if last and all(last.data[field] == number for field, number in step.items()):
            retry = last.data["retry"] + 1
        delay = _delay_ms(config, attempt.failure, retry)
        if delay is None:
            return await proceed(attempt)
        named = {"retryId": os.urandom(8).hex(), **step, "retry": retry}
        plan = {
            "provider": session.request().config["provider"],
            "maxRetries": config.max_retries,
            "delayMs": delay,
            "failure": attempt.failure,
        }
        session.append("llm/retry", named | plan)
        await asyncio.sleep(delay / 1000)
        session.append("llm/retry-started", named)
        return True

    scope.on(REQUEST_ERROR, on_error)
