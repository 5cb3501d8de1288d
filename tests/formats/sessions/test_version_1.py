"""`v1/` holds one session as both local stores wrote it, and `v1.jsonl` what it must read as.

Users have files like these. Never write them again: a new format gets a sample of its own.
"""

import json
import shutil
from pathlib import Path

import pytest

from support import ask
from tackroom.runtime.session import text_of

from ...bundles.base.stores.kit import PLUGINS, mounted, verified_requests

HERE = Path(__file__).parent


@pytest.mark.parametrize("kind", PLUGINS)
async def test_version_1_session_opens_whole_verifies_and_goes_on(project, kind):
    shutil.copytree(HERE / "v1", project.home / "sessions")
    project.patch(f"- {{id: store, use: {PLUGINS[kind]}}}")
    header, *events = map(json.loads, (HERE / "v1.jsonl").read_bytes().splitlines())

    async with mounted(project) as store:
        assert await store.list() == [header]
        assert await store.manifest(header["manifestDigest"]) == '{"name": "stand-in"}'
        stored = await store.read("sample")

    assert stored.header == header
    assert [event.to_json() for event in stored.events] == events
    assert verified_requests(stored) == 2
    async with project.agent([{"text": "A young one."}], resume="sample") as agent:
        assert await ask(agent, "And a foal?") == {"kind": "completed"}
        assert text_of(agent.session.messages[-1]["content"]) == "A young one."
