"""Google's compatible endpoint, against a server that checks thought signatures."""

import pytest

from support import ask, call, calls, logged

from .test_chat import assistants
from .test_failures import failures

pytestmark = pytest.mark.anyio
GLOB = call("glob", pattern="*")


async def test_signatures_go_back_on_their_calls_even_after_a_resume(project, gemini, use):
    use("gemini", gemini, model={"reasoning_effort": "off"})
    gemini.answers += [calls(GLOB, GLOB), calls(GLOB), {"text": "Found."}, {"text": "Again."}]

    async with project.agent() as agent:
        assert await ask(agent) == {"kind": "completed"}
    async with project.agent(resume=agent.session.id) as agent:
        assert await ask(agent) == {"kind": "completed"}

    sent = [made for reply in assistants(gemini.seen[-1]) for made in reply.get("tool_calls", ())]
    assert ["extra_content" in made for made in sent] == [True, False, True]
    assert "skip_thought" not in str(sent)
    usage = logged(agent.session, "assistant/message")[0]["usage"]
    assert usage == {"inputTokens": 100, "outputTokens": 70, "reasoningTokens": 50}


async def test_a_wrong_key_is_told_from_a_bad_request(project, gemini, use):
    use("gemini", gemini, key="wrong")

    [failure] = await failures(project, gemini, [{"text": "Hello."}])

    assert (failure["code"], failure["status"]) == ("AUTH", 400)
    assert "GEMINI_API_KEY" in failure["message"]
