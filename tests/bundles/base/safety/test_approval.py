import asyncio
import signal

import pytest

from support import ask, call, calls, logged, results
from tackroom.runtime.seams.approval import APPROVAL_REQUEST, Permissions
from tackroom.runtime.seams.tools import PRE_EXECUTE, Decision
from tackroom.runtime.session import user_message


@pytest.fixture(autouse=True)
def outside_tool(project, drive):
    source = """
        from tackroom.runtime import plugin
        from tackroom.runtime.seams.tools import Tool, Tools

        @plugin
        async def apply(config: object, scope):
            async def run(call):
                return "sent"

            tool = Tool(
                name="mail_send",
                description="",
                parameters={"type": "object"},
                run=run,
                preapproved=lambda arguments: arguments.get("to") == "me",
            )
            scope.get("tools", Tools).register(scope, tool)
    """
    project.plugin("mail", source, requires={"tools": {}}, access=["network"])


def outcomes(session):
    asked, decided = logged(session, "approval/asked"), logged(session, "approval/decided")
    assert [event["id"] for event in asked] == [event["id"] for event in decided]
    return [event["outcome"] for event in decided]


async def test_with_nobody_to_ask_the_refusal_gives_a_patch_that_works(project, drive):
    async with drive() as use:
        code, text = await use("mail_send")
        assert code == "APPROVAL_UNAVAILABLE" and outcomes(use.agent.session) == ["unavailable"]
        assert await use("mail_send", to="me") == (None, "sent")

    project.patch(text.split("`")[1])
    async with drive() as use:
        assert await use("mail_send") == (None, "sent")


async def test_only_a_clear_yes_proceeds_and_only_once(use):
    answers = ["allowed-once", "rejected", True, ValueError(), asyncio.CancelledError()]

    async def answer(question, proceed):
        if isinstance(given := answers.pop(0), BaseException):
            raise given
        return given

    use.agent.scope.on(APPROVAL_REQUEST, answer)
    ran = [(await use("mail_send"))[0] is None for _ in range(5)]

    assert ran == [True, False, False, False, False]
    expected = ["allowed-once", "rejected", "unavailable", "unavailable", "cancelled"]
    assert outcomes(use.agent.session) == expected


async def test_the_policy_never_rejects_without_asking(use):
    async def yes(question, proceed):
        return "allowed-once"

    use.agent.scope.on(APPROVAL_REQUEST, yes)
    use.app.get("permissions", Permissions).select(use.agent.session, "danger-full-access")

    assert (await use("mail_send"))[0] == "APPROVAL_REJECTED"


async def test_deny_beats_ask_which_beats_allow_and_other_listeners(project, drive):
    project.patch("- {id: approval, config: {allow: ['*'], ask: ['mail_*', glob], deny: [glob]}}")

    async def allow(call, proceed):
        return Decision("allow")

    async with drive() as use:
        use.agent.scope.on(PRE_EXECUTE, allow)
        assert (await use("glob", pattern="*"))[0] == "TOOL_DENIED"
        assert (await use("mail_send", to="me"))[0] == "APPROVAL_UNAVAILABLE"


async def test_cancelling_the_turn_closes_an_open_question(project):
    async def hesitate(question, proceed):
        agent.cancel()
        await asyncio.Event().wait()

    async with project.agent([calls(call("mail_send"))]) as agent:
        agent.scope.on(APPROVAL_REQUEST, hesitate)
        agent.follow_up(user_message("Go."))
        await agent.idle()

    assert outcomes(agent.session) == ["cancelled"]
    assert results(agent.session)[0][0] == "ABORTED_BEFORE_DISPATCH"


WIDER = {"sandbox_permissions": "danger-full-access", "justification": "Please."}
ASKING_CALLS = [call("mail_send"), call("bash", command="touch ran", **WIDER)]


@pytest.mark.parametrize(
    "made", [ASKING_CALLS[1], call("write", file_path=".git/config", content="")]
)
async def test_a_call_that_is_cancelled_while_its_tool_asks_never_ran(project, made):
    async def hesitate(question, proceed):
        agent.cancel()
        await asyncio.Event().wait()

    async with project.agent([calls(made)]) as agent:
        agent.scope.on(APPROVAL_REQUEST, hesitate)
        await ask(agent)

    assert results(agent.session)[0][0] == "ABORTED_BEFORE_DISPATCH"


@pytest.mark.parametrize(
    ("made", "expected"),
    [
        *((made, "TOOL_NOT_STARTED") for made in ASKING_CALLS),
        (call("bash", command="kill -KILL $(cat pid); sleep 60", **WIDER), "TOOL_OUTCOME_UNKNOWN"),
    ],
)
def test_after_a_kill_only_an_approved_call_may_have_run(project, serve, made, expected):
    source = """
        import os, signal
        from tackroom.runtime import plugin
        from tackroom.runtime.seams.approval import APPROVAL_REQUEST

        @plugin
        async def apply(config: object, scope):
            async def answer(question, proceed):
                if "kill" in question.call.arguments.get("command", ""):
                    (scope.cwd / "pid").write_text(str(os.getpid()))
                    return "allowed-once"
                await question.call.agent.session.flush()
                os.kill(os.getpid(), signal.SIGKILL)

            scope.on(APPROVAL_REQUEST, answer)
    """
    project.profile("base", "headless")
    project.plugin("asker", source)
    server = serve([calls(made), {"text": "Done."}])

    project.run("Go.", status=-signal.SIGKILL)
    project.run("--resume", "last", "Again.")

    assert expected in str(server.records[-1]["body"])
