import contextlib

import pytest

from support import ask, call, calls, results, start_agent
from tackroom.compiler.sessions.records import verify
from tackroom.runtime.seams.models import LLM_STREAM, stand_in
from tackroom.runtime.seams.scripted import Script
from tackroom.runtime.seams.sessions import Stored


class Model:
    """Makes one call a turn, of the test's choosing."""

    def __init__(self, app, agent):
        self.app, self.agent, self.session = app, agent, agent.session
        agent.scope.on(LLM_STREAM, stand_in(lambda made: self._script.stream(made.request)))

    async def call(self, name, /, **arguments):
        self._script = Script([calls(call(name, **arguments)), {"text": "Done."}])
        await ask(self.agent)
        return results(self.session)[-1]

    async def run(self, code):
        return await self.call("run_code", code=code)

    async def workflow(self, script, **more):
        meta = {"name": "survey", "description": "A survey."}
        return await self.call("workflow", **{"meta": meta, "script": script, **more})


@pytest.fixture
def boot(project):
    """Boot `base` and `code`. The session's log must verify at the end."""
    project.profile("base", "code")

    @contextlib.asynccontextmanager
    async def booted():
        async with project.boot() as app:
            model = Model(app, await start_agent(app))
            yield model
        verify(Stored(model.session.header, model.session.events))

    return booted


@pytest.fixture
async def model(boot):
    async with boot() as model:
        yield model
