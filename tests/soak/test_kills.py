"""200 seeded kills for each store. Run with `TACKROOM_SOAK=1 python -m pytest tests/soak`."""

import os

import pytest

from ..bundles.base.stores.kills import kill_and_resume
from ..bundles.base.stores.kit import PLUGINS

pytestmark = [
    pytest.mark.skipif(os.environ.get("TACKROOM_SOAK") != "1", reason="set TACKROOM_SOAK=1"),
    pytest.mark.timeout(600),
]


@pytest.mark.parametrize("kind", PLUGINS)
@pytest.mark.parametrize("seed", range(1, 21))
async def test_ten_kills_of_one_session_lose_no_flushed_event(project, serve, kind, seed):
    await kill_and_resume(project, serve, kind, seed, kills=10)
