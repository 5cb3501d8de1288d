"""One session goes from provider to provider, and each accepts what the others wrote."""

import pytest

from support import ask, call, calls

from .servers import chat, delta, fragment

pytestmark = pytest.mark.anyio


async def test_each_provider_takes_over_from_all_of_the_others(
    project, use, server, claude, gpt, gemini
):
    use("vllm", server)
    odd_call = fragment(0, f"functions.glob:{'0' * 70}", "glob", "{")
    server.answers += [chat(delta(reasoning="Hm."), odd_call), chat(delta(content="Answer 0."))]
    async with project.agent() as agent:
        await ask(agent)
    stops = [
        ("gemini", gemini, {"model": {"model": "gemini-3-flash"}}),
        ("openai", gpt, {"api": "responses"}),
        ("anthropic", claude, {}),
        ("openai", gpt, {"api": "chat"}),
        ("gemini", gemini, {"model": {"model": "gemini-3-pro"}}),
        ("openai", gpt, {"api": "responses"}),
        ("anthropic", claude, {}),
    ]

    for number, (provider, host, config) in enumerate(stops, 1):
        use(provider, host, **config)
        before = len(host.seen)
        look = {"reasoning": "Look.", **calls(call("glob", pattern="*"))}
        host.answers += [look, {"reasoning": "Say.", "text": f"Answer {number}."}]
        async with project.agent(resume=agent.session.id) as agent:
            assert await ask(agent) == {"kind": "completed"}, provider

        assert len(host.seen) == before + 2
        assert all(f"Answer {n}." in str(host.seen[-1].body) for n in range(number))

    thoughts = [item for item in gpt.seen[-1].body["input"] if item["type"] == "reasoning"]
    assert len(thoughts) == 3  # Two from its first turn, and one from this.
