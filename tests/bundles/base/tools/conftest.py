import contextlib

import pytest

from support import ask, call, calls, results, start_agent
from tackroom.runtime.seams.models import LLM_STREAM, stand_in
from tackroom.runtime.seams.scripted import Script
from tackroom.runtime.seams.tools import TOOL_RESULT


class Driver:
    """An agent whose model makes one call a turn, of the test's choosing."""

    def __init__(self, app, agent):
        self.app, self.agent, self.last = app, agent, None
        agent.scope.on(LLM_STREAM, stand_in(lambda made: self._script.stream(made.request)))
        agent.scope.on(TOOL_RESULT, lambda _, result: setattr(self, "last", result))

    async def __call__(self, name, /, **arguments):
        self._script = Script([calls(call(name, **arguments)), {"text": "Done."}])
        await ask(self.agent)
        return results(self.agent.session)[-1]


@pytest.fixture
def drive(project):
    project.profile("base")

    @contextlib.asynccontextmanager
    async def driving(resume=None):
        async with project.boot() as app:
            yield Driver(app, await start_agent(app, resume))

    return driving


@pytest.fixture
async def use(drive):
    async with drive() as driver:
        yield driver
