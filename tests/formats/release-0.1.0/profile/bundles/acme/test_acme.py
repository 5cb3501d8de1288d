"""Boots this bundle for real, with a scripted model. Run it with `pytest`."""

import asyncio
import json
from pathlib import Path

from tackroom.compiler.sdk import open_agent
from tackroom.runtime.session import text_of


def test_the_model_can_count_words(tmp_path):
    profile = {"name": "trial", "bundles": ["base", {"path": str(Path(__file__).parent)}]}
    (tmp_path / "profile.yml").write_text(json.dumps(profile))
    call = {"name": "acme_count", "arguments": {"text": "one two three"}}
    replies = [{"tool_calls": [call]}, {"text": "Three."}]

    async def ask():
        async with open_agent(tmp_path, home=tmp_path / "home", replies=replies) as agent:
            return await agent.ask("How many words?")

    [result] = [e.data["message"] for e in asyncio.run(ask()).events if e.type == "tool/result"]
    assert text_of(result["content"]) == "3"
