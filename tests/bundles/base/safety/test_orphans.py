"""Each command here has a grandchild in a session of its own, which holds a lock until it dies."""

import asyncio
import fcntl
import sys
import time

import pytest

from support import ask, call, calls, results
from tackroom.runtime.seams.sandbox import Sandbox
from tackroom.runtime.session import user_message

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux adopts orphans")

DAEMON = """(setsid flock lock sh -c 'touch ready; sleep 100' &)
until [ -e ready ]; do sleep 0.01; done"""


@pytest.fixture(params=["bubblewrap", "landlock", "unconfined"])
def any_mode(request, project, choose_runner):
    if request.param == "unconfined":
        project.patch("- {id: permissions, merge: {preset: danger-full-access}}")
    else:
        choose_runner(request.param)


def alive(project):
    with open(project.workspace / "lock") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        return False


async def ready(project):
    async with asyncio.timeout(20):
        while not (project.workspace / "ready").exists():
            await asyncio.sleep(0.01)
    assert alive(project)


async def test_nothing_outlives_a_command(project, any_mode, use):
    assert await use("bash", command=DAEMON) == (None, "[no output]")
    assert not alive(project)


async def test_nothing_outlives_a_time_out(project, any_mode):
    project.profile("base")
    timed = call("bash", command=f"{DAEMON}; sleep 100", timeout_ms=700)
    async with project.agent([calls(timed), {"text": "Done."}]) as agent:
        await ask(agent)

        assert "timed out" in results(agent.session)[0][1] and not alive(project)


async def test_nothing_outlives_a_cancel(project, any_mode):
    project.profile("base")
    async with project.agent([calls(call("bash", command=f"{DAEMON}; sleep 100"))]) as agent:
        agent.follow_up(user_message("Go."))
        await ready(project)
        agent.cancel()
        await agent.idle()

        assert results(agent.session)[0][0] == "ABORTED" and not alive(project)


async def test_a_process_that_ignores_term_and_is_never_read_is_killed(project, use):
    argv = ["bash", "-c", f"trap '' TERM; {DAEMON}; yes"]
    async with use.app.get("sandbox", Sandbox).spawn(None, argv) as process:
        await ready(project)

    assert await process.wait() == (None, "SIGKILL") and not alive(project)


async def test_nothing_outlives_a_killed_tackroom(project, any_mode, serve):
    serve([calls(call("bash", command=f"trap '' TERM; {DAEMON}; sleep 100"))])
    with project.start("Go.") as process:
        await ready(project)
        process.kill()

    patience = time.monotonic() + 30
    while alive(project) and time.monotonic() < patience:
        await asyncio.sleep(0.01)
    assert not alive(project)
