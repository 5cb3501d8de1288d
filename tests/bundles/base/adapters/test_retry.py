"""Failed requests are tried again inside their step, where the user can see it."""

import asyncio

import pytest

from support import ask, logged
from tackroom.runtime.session import SESSION_EVENT, user_message

from .servers import DONE, HANG_UP, Answer, chat, delta, refuse

pytestmark = pytest.mark.anyio
QUICK = {"initial_delay_ms": 1}
DOWN = refuse(503, "Down")


async def test_passing_faults_are_retried_and_leave_no_message(project, server, use):
    use("deepseek", server, retry=QUICK)
    cut, busy = Answer([delta(content="Lost"), HANG_UP]), delta("insufficient_system_resource")
    server.answers += [DOWN, refuse(429, ""), cut, chat(), chat(busy), DONE]

    async with project.agent() as agent:
        assert await ask(agent) == {"kind": "completed"}

    planned, started = (logged(agent.session, kind) for kind in ("llm/retry", "llm/retry-started"))
    codes = "SERVER RATE_LIMIT STREAM_CLOSED EMPTY_RESPONSE INSUFFICIENT_SYSTEM_RESOURCE"
    assert [plan["failure"]["code"] for plan in planned] == codes.split()
    assert [(p["retry"], p["step"], p["provider"]) for p in planned] == [
        (retry, 1, "deepseek") for retry in range(1, 6)
    ]
    assert [s["retryId"] for s in started] == [plan["retryId"] for plan in planned]
    [reply] = logged(agent.session, "assistant/message")
    assert reply["message"]["content"] == [{"type": "text", "text": "Done."}]
    assert all(seen.body == server.seen[0].body for seen in server.seen)


async def test_delays_double_to_a_cap_and_each_step_counts_afresh(project, server, use):
    use("deepseek", server, retry={"initial_delay_ms": 10, "max_delay_ms": 50})
    server.answers += [DOWN] * 7 + [DONE]

    async with project.agent() as agent:
        assert (await ask(agent))["failure"]["code"] == "SERVER"
        assert await ask(agent) == {"kind": "completed"}

    delays = [plan["delayMs"] for plan in logged(agent.session, "llm/retry")]
    assert delays == pytest.approx([10, 20, 40, 50, 50, 10], rel=0.101)


async def test_retry_after_replaces_the_delay_and_a_long_one_ends_retrying(project, server, use):
    use("deepseek", server, retry=QUICK)
    server.answers += [refuse(429, "", {"Retry-After": wait}) for wait in ("0.03", "61")]

    async with project.agent() as agent:
        assert (await ask(agent))["failure"]["providerRetryAfterMs"] == 61_000

    assert [plan["delayMs"] for plan in logged(agent.session, "llm/retry")] == [30]


async def test_lasting_faults_are_not_retried(project, server, use):
    use("deepseek", server, retry=QUICK)
    server.answers += [
        *(refuse(status, "") for status in (400, 401, 402, 404)),
        chat(b"data: {\n\n"),
    ]

    async with project.agent() as agent:
        assert [(await ask(agent))["kind"] for _ in range(5)] == ["error"] * 5

    assert len(server.seen) == 5 and not logged(agent.session, "llm/retry")


async def test_cancelling_ends_the_wait(project, server, use):
    use("deepseek", server, retry={"initial_delay_ms": 600_000, "max_delay_ms": 600_000})
    server.answers.append(DOWN)

    async with project.agent() as agent:
        waiting = asyncio.Event()
        agent.scope.on(SESSION_EVENT, lambda _, event: event.type == "llm/retry" and waiting.set())
        agent.follow_up(user_message("Go."))
        await waiting.wait()
        agent.cancel()
        await agent.idle()

    assert logged(agent.session, "turn/end")[0]["reason"]["kind"] == "aborted"
    assert not logged(agent.session, "llm/retry-started")


def test_the_command_says_that_it_is_retrying_and_why(project, server, use):
    use("deepseek", server, retry=QUICK)
    server.answers += [DOWN, DONE]

    done = project.run("Go.")

    assert done.stdout == "Done.\n"
    assert "retrying" in done.stderr and "SERVER: Down" in done.stderr
