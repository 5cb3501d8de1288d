"""Real processes that are killed or run out of disk, against the strict server."""

import json
import resource

import pytest

from support import call, calls, results
from tackroom.compiler.testing.store_samples import header
from tackroom.runtime.seams.tools import Tools
from tackroom.runtime.session import Session

from .kills import assert_nothing_happened_unlogged, kill_and_resume
from .kit import (
    PLUGINS,
    add_effect_tool,
    effects,
    exported,
    only_session,
    session_command,
    wait_until,
)

LAB = """
    import asyncio
    from pathlib import Path
    from tackroom.runtime import plugin
    from tackroom.runtime.seams.tools import TOOL_RESULT, Tool, Tools

    def note(text):
        with open("journal", "a") as file:
            file.write(text + "\\n")

    @plugin
    async def apply(config: object, scope):
        second_finished = asyncio.Event()

        async def run(call):
            name = call.arguments["name"]
            if name == "first":
                await second_finished.wait()
                await asyncio.sleep(0.05)
            note(f"ran {name} {call.id}")
            if name == "first":
                await asyncio.Event().wait()
            second_finished.set()
            return "done"

        async def reconcile(call):
            note(f"asked {call.arguments['name']} {call.id}")
            return f"ran {call.arguments['name']} {call.id}" in Path("journal").read_text()

        tool = Tool(
            name="change",
            description="Changes the outside world.",
            parameters={"type": "object"},
            run=run,
            parallel=lambda arguments: arguments["name"] != "third",
            reconcile=reconcile,
        )
        scope.get("tools", Tools).register(scope, tool)
        scope.on(TOOL_RESULT, lambda call, result: None)
        scope.provide("lab", scope)
"""


def add_lab(project):
    project.plugin("lab", LAB, requires={"tools": {}}, provides={"lab": {"version": "1.0.0"}})


@pytest.mark.parametrize("kind", PLUGINS)
def test_three_calls_killed_midway_resume_in_order_and_nothing_runs_twice(project, serve, kind):
    project.patch(f"- {{id: store, use: {PLUGINS[kind]}}}")
    add_lab(project)
    three = calls(*(call("change", name=name) for name in ("first", "second", "third")))
    server = serve([three, {"text": "Recovered."}])
    (journal := project.workspace / "journal").touch()

    with project.start("Make three changes.") as process:
        try:
            wait_until(lambda: "ran first" in journal.read_text(), process)
        finally:
            process.kill()
    session_id = only_session(project)
    done = project.run("--resume", session_id, "Carry on.")

    session = Session(header(), exported(project, session_id))
    codes = [code for code, _ in results(session)]
    assert codes == ["TOOL_OUTCOME_UNKNOWN", "TOOL_OUTCOME_UNKNOWN", "TOOL_NOT_STARTED"]
    assert "Recovered." in done.stdout
    assert [record["verdict"] for record in server.records] == ["ok", "ok"]
    sent = server.records[-1]["body"]["messages"]
    first, second, third = (c["id"] for m in sent for c in m.get("tool_calls", ()))
    assert [m["tool_call_id"] for m in sent if m["role"] == "tool"] == [first, second, third]
    entries = journal.read_text().splitlines()
    assert entries[:2] == [f"ran second {second}", f"ran first {first}"]
    assert sorted(entries[2:]) == [f"asked first {first}", f"asked second {second}"]
    told = json.dumps([m for m in sent if m["role"] == "user"])
    assert first in told and second in told and third not in told
    session_command(project, "verify", session_id)


async def test_lab_plugin_leaves_no_registration_when_it_unloads(project):
    add_lab(project)
    async with project.boot([]) as app:
        tools, scope = app.get("tools", Tools), app.get("lab", object)

        def registered():
            heard = [placed for hook in app._host.listeners.values() for placed in hook]
            return [p for p in [*tools.available(app.scope).values(), *heard] if p.scope is scope]

        assert len(registered()) == 2
        await scope.dispose()
        assert registered() == []


@pytest.mark.parametrize("kind", PLUGINS)
async def test_seeded_kills_lose_no_flushed_event(project, serve, kind):
    await kill_and_resume(project, serve, kind, seed=0, kills=3)


@pytest.mark.parametrize("kind", PLUGINS)
def test_full_disk_stops_the_turn_before_any_unlogged_effect(project, serve, kind):
    project.patch(f"- {{id: store, use: {PLUGINS[kind]}}}")
    add_effect_tool(project)
    server = serve([calls(call("effect", bytes=20_000)) | {"repeat": 100}])
    project.env["PYTHONDONTWRITEBYTECODE"] = "1"  # Python would leave a cut-off .pyc behind.

    def fill_up():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    with project.start("Work until the disk is full.", preexec_fn=fill_up) as process:
        _, complaint = process.communicate()

    assert process.returncode == 1
    assert "free space" in complaint and "Traceback" not in complaint
    assert 0 < len(effects(project)) < 100
    session_id = effects(project)[0][0]
    assert_nothing_happened_unlogged(project, exported(project, session_id), server)

    serve([{"text": "Room again."}])
    assert "Room again." in project.run("--resume", session_id, "Go on.").stdout
    session_command(project, "verify", session_id)
