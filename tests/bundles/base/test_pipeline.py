"""The stages of a tool call, and the scheduler."""

import asyncio
import contextlib

import pytest

from support import ask, call, calls, logged, results, start_agent
from tackroom.runtime import TackroomError
from tackroom.runtime.seams.tools import POST_EXECUTE, PRE_EXECUTE, Decision, Result, Tool, Tools
from tackroom.runtime.session import user_message

DONE = {"text": "done"}
NAMED = {"type": "object", "properties": {"name": {"type": "string"}}}


class Bench:
    """An agent with the tools `shared` and `alone`, whose calls run until they are released."""

    def __init__(self, app, agent):
        self.agent, self.tools = agent, app.get("tools", Tools)
        self.started, self.gates = asyncio.Queue(), {}
        self.add("shared", self.gated, parallel=lambda arguments: True)
        self.add("alone", self.gated, parallel=lambda arguments: "truthy is not True")

    def add(self, name, run, **more):
        self.tools.register(
            self.agent.scope, Tool(name=name, description="", parameters=NAMED, run=run, **more)
        )

    async def gated(self, call):
        self.gates[name := call.arguments["name"]] = asyncio.Event()
        self.started.put_nowait(name)
        await self.gates[name].wait()
        return name

    async def running(self, *names):
        """Wait until just these have started."""
        assert {await self.started.get() for _ in names} == set(names)
        await self.agent.session.flush()
        assert self.started.empty()


@pytest.fixture
def bench(project):
    @contextlib.asynccontextmanager
    async def make(*made):
        async with project.boot([calls(*made), DONE]) as app:
            yield Bench(app, await start_agent(app))

    return make


async def test_the_pool_refills_barriers_run_alone_and_results_keep_model_order(project, bench):
    project.patch("- {id: tools, merge: {max_parallel: 2}}")
    made = [call("alone" if name == "x" else "shared", name=name) for name in "abcxd"]
    async with bench(*made) as b:
        b.agent.follow_up(user_message("Go."))
        await b.running("a", "b")
        b.gates["b"].set()
        await b.running("c")
        b.gates["c"].set()
        await b.running()
        assert results(b.agent.session) == []
        b.gates["a"].set()
        await b.running("x")
        b.gates["x"].set()
        await b.running("d")
        b.gates["d"].set()
        await b.agent.idle()
    assert results(b.agent.session) == [(None, name) for name in "abcxd"]


async def test_cancel_gives_every_call_a_result_that_says_how_far_it_got(bench):
    async def stubborn(call):
        with contextlib.suppress(asyncio.CancelledError):
            await b.gated(call)
        if call.arguments["name"] == "specific":
            raise TackroomError("DISK_GONE", "gone")
        return "success"

    made = [call("shared", name="a"), call("stubborn", name="b"), call("stubborn", name="specific")]
    async with bench(*made, call("alone", name="never")) as b:
        b.add("stubborn", stubborn, parallel=lambda arguments: True)
        b.agent.follow_up(user_message("Go."))
        await b.running("a", "b", "specific")
        b.agent.cancel()
        await b.agent.idle()
    codes = [code for code, _ in results(b.agent.session)]
    assert codes == ["ABORTED", "ABORTED", "DISK_GONE", "ABORTED_BEFORE_DISPATCH"]
    assert len(logged(b.agent.session, "tool/call")) == 4


async def test_whatever_goes_wrong_with_a_call_is_its_result_and_the_turn_goes_on(bench):
    async def crash(call):
        call.arguments["name"] = "rewritten"

    async def odd(call):
        return {1, 2}

    async def number(call):
        return 1

    made = [call("shard"), {"name": "shared", "arguments": '{"name": "cut'}, call("shared", name=1)]
    made += [{"name": "crash", "arguments": ""}, call("odd"), call("typed"), call("slow", name="s")]
    async with bench(*made) as b:
        b.add("crash", crash), b.add("odd", odd), b.add("typed", number, output={"type": "string"})
        b.add("slow", b.gated, timeout=0.01)
        assert await ask(b.agent) == {"kind": "completed"}
    assert [code for code, _ in results(b.agent.session)] == [
        "UNKNOWN_TOOL",
        "INVALID_ARGS",
        "INVALID_ARGS",
        "TOOL_FAILED",
        "INVALID_OUTPUT",
        "INVALID_OUTPUT",
        "TOOL_TIMEOUT",
    ]
    assert "choose from shared" in results(b.agent.session)[0][1]


async def test_denials_stop_the_body_and_later_stages_see_them(bench):
    async def policy(call, proceed):
        if call.arguments["name"] == "broken":
            raise ValueError("policy failed")
        return Decision({"denied": "deny", "asked": "ask"}.get(call.arguments["name"], "allow"))

    async def annotate(outcome, proceed):
        outcome[0].context.append(user_message(f"saw {outcome[1].error}", plugin="test"))
        return await proceed(outcome)

    async with bench(
        *[call("alone", name=name) for name in ("denied", "asked", "broken", "guarded")]
    ) as b:
        b.agent.scope.on(PRE_EXECUTE, policy, prepend=True)
        b.agent.scope.on(POST_EXECUTE, annotate)
        b.tools.guard(b.agent.scope, lambda call: "not here")
        await ask(b.agent)
    assert not b.gates
    codes = ["TOOL_DENIED", "APPROVAL_UNAVAILABLE", "TOOL_FAILED", "TOOL_DENIED"]
    assert [code for code, _ in results(b.agent.session)] == codes
    context = [m["content"][0]["text"] for m in b.agent.session.messages[-5:-1]]
    assert context == [f"saw {code}" for code in codes]


async def test_a_result_can_conclude_the_turn(bench):
    async def finish(call):
        return Result("bye", concludes=True)

    async with bench(call("finish")) as b:
        b.add("finish", finish)
        assert await ask(b.agent) == {"kind": "completed"}
    assert len(logged(b.agent.session, "step/end")) == 1
