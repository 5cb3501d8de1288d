import json

import pytest

from .servers import Loopback
from .strict_anthropic import StrictAnthropic
from .strict_openai import StrictGemini, StrictOpenAI

KEY = "sk-test/0123456789abcdef"
KEYED = ("deepseek", "anthropic", "openai", "gemini", "openrouter")


@pytest.fixture
def server():
    with Loopback() as started:
        yield started


@pytest.fixture
def claude():
    with StrictAnthropic() as started:
        yield started


@pytest.fixture
def gpt():
    with StrictOpenAI() as started:
        yield started


@pytest.fixture
def gemini():
    with StrictGemini() as started:
        yield started


@pytest.fixture
def use(project, monkeypatch):
    """Switch the model row to a provider, and point that provider's row at a loopback server."""

    def switch(provider, server, *, model=None, retry=None, key=KEY, **config):
        row = provider.replace(".", "-")
        if provider in KEYED and key:
            monkeypatch.setenv(f"{provider.upper()}_API_KEY", key)
        entries = [
            {"id": "model", "merge": {"provider": provider, "model": "m", **(model or {})}},
            {"id": row, "merge": {"base_url": server.url, **config}},
            {"id": "retry", "merge": {"max_retries": 0} if retry is None else retry},
        ]
        project.patch(json.dumps(entries))

    return switch
