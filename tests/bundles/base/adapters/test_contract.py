"""Each shipped adapter, in each dialect, keeps the contract that a stranger's is held to."""

import json

import pytest

from tackroom.compiler.testing import AdapterContract

from .strict_anthropic import StrictAnthropic
from .strict_openai import StrictGemini, StrictOpenAI


def point(project, provider, base_url, **config):
    config |= {"base_url": base_url, "api_key": "test-key"}
    entries = [
        {"id": "model", "merge": {"provider": provider, "model": "m"}},
        {"id": provider.replace(".", "-"), "merge": config},
    ]
    project.patch(json.dumps(entries))


class TestDeepSeek(AdapterContract):
    plugin = "base/deepseek"

    def configure(self, project, base_url):
        point(project, "deepseek", base_url)


class TestOtherDialects(AdapterContract):
    plugin = "base/openai"

    @pytest.fixture(autouse=True, params=["openrouter", "ollama", "vllm", "llama.cpp"])
    def dialect(self, request):
        self.provider = request.param

    def configure(self, project, base_url):
        point(project, self.provider, base_url)


class TestOpenAIChat(AdapterContract):
    plugin, serve = "base/openai", StrictOpenAI
    test_reasoning_is_a_block_of_its_own = None  # This API sends none.

    def configure(self, project, base_url):
        point(project, "openai", base_url)


class TestOpenAIResponses(AdapterContract):
    plugin, serve = "base/openai", StrictOpenAI

    def configure(self, project, base_url):
        point(project, "openai", base_url, api="responses")


class TestGemini(AdapterContract):
    plugin, serve = "base/openai", StrictGemini
    test_reasoning_is_a_block_of_its_own = None  # It sends only a signature.

    def configure(self, project, base_url):
        point(project, "gemini", base_url)


class TestAnthropic(AdapterContract):
    plugin, serve = "base/anthropic", StrictAnthropic

    def configure(self, project, base_url):
        point(project, "anthropic", base_url)
