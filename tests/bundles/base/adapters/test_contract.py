"""Each shipped adapter, in each dialect, keeps the contract that a stranger's is held to."""

import json

import pytest

from tackroom.compiler.testing import AdapterContract
from tackroom.runtime.seams.scripted import Script

from .servers import HANG_UP, Answer, StrictAnthropic, problem, refuse


def point(project, provider, base_url):
    entries = [
        {"id": "model", "merge": {"provider": provider, "model": "m"}},
        {"id": provider.replace(".", "-"), "merge": {"base_url": base_url, "api_key": "test-key"}},
    ]
    project.patch(json.dumps(entries))


class TestDeepSeek(AdapterContract):
    plugin = "base/deepseek"

    def configure(self, project, base_url):
        point(project, "deepseek", base_url)


class TestOpenAI(AdapterContract):
    plugin = "base/openai"

    @pytest.fixture(autouse=True, params=["openai", "openrouter", "ollama", "vllm", "llama.cpp"])
    def dialect(self, request):
        self.provider = request.param

    def configure(self, project, base_url):
        point(project, self.provider, base_url)


class ScriptedAnthropic(StrictAnthropic):
    """Plays a script of replies in the Messages format."""

    def __init__(self, replies):
        super().__init__()
        self.base_url = self.url
        script = Script(replies)
        self.answers = [self._answer_for(*script.take()) for _ in replies]

    @property
    def requests(self):
        return [seen.body for seen in self.seen]

    def _answer_for(self, number, reply):
        if reply.status != 200:
            body = problem("api_error", "scripted error")
            return refuse(reply.status, body, {"Retry-After": str(reply.retry_after)})
        blocks = []
        if reply.reasoning:
            blocks.append({"type": "thinking", "thinking": reply.reasoning})
        if reply.text and reply.fault != "empty":
            blocks.append({"type": "text", "text": reply.text})
        for index, (name, arguments) in enumerate(reply.calls(number)):
            call_id = f"toolu_{number}_{index}"
            blocks.append({"type": "tool_use", "id": call_id, "name": name, "input": arguments})
        if reply.fault in (None, "empty"):
            return blocks
        through_first_delta = list(self._events({}, blocks))[:4]
        ending = {"cut": HANG_UP, "stall": 600.0, "bad_json": b'data: {"type": \n\n'}[reply.fault]
        return Answer([*through_first_delta, ending])


class TestAnthropic(AdapterContract):
    plugin = "base/anthropic"

    def configure(self, project, base_url):
        point(project, "anthropic", base_url)

    def serve(self, replies):
        return ScriptedAnthropic(replies)
