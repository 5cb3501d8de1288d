import contextlib
import os

import hypothesis
import pytest

from support import Project
from tackroom.compiler.testing import MockServer

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def isolated_environment(monkeypatch, tmp_path):
    """No test sees the developer's home, keys, endpoints or proxies."""
    for name in list(os.environ):
        personal = name.upper().endswith(("_API_KEY", "_BASE_URL", "_PROXY"))
        if personal or name.startswith(("TACKROOM_", "DSH_", "OTEL_")) or name.endswith("_COLOR"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("TACKROOM_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TACKROOM_NO_USER_ROOTS", "1")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="module")
def browser():
    """One Chromium for a file. Playwright holds an event loop, so its tests cannot be async."""
    from drivers.web import CHROMIUM, chromium

    if not CHROMIUM:
        pytest.skip("there is no `chromium` on PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture
def serve(project, monkeypatch):
    """Start `mock-llm`'s server with some replies, and point the project at it."""
    with contextlib.ExitStack() as stack:

        def start(replies):
            server = stack.enter_context(MockServer(replies, keep_bodies=True))
            project.use_server(server)
            for name, value in project.env.items():
                monkeypatch.setenv(name, value)
            return server

        yield start
