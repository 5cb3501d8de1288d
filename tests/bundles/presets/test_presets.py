import asyncio

import pytest

from support import ask, call, calls, results, start_agent
from tackroom.compiler.sessions.records import verify
from tackroom.runtime import TackroomError
from tackroom.runtime.seams.agents import Agents
from tackroom.runtime.seams.sessions import Sessions, Stored
from tackroom.runtime.seams.tools import Tools

EVERY = ["bash", "edit", "glob", "grep", "read", "write"]
FEW = ["bash", "edit", "read", "write"]
ANSWERS = [{"text": "Done.", "repeat": 9}]
TOOL = """
from tackroom.runtime import plugin
from tackroom.runtime.seams.tools import Tool, Tools

@plugin
async def apply(config: object, scope):
    async def run(call):
        return "pong"

    tool = Tool(name="ping", description="", parameters={}, run=run)
    scope.get("tools", Tools).register(scope, tool)
"""


@pytest.fixture(autouse=True)
def listed(project):
    project.profile("base", "headless", "code", "presets")


async def offered(agent):
    """Run a turn, and give the tools that the model was told of."""
    assert await ask(agent) == {"kind": "completed"}
    assert verify(Stored(agent.session.header, agent.session.events))
    return [tool["name"] for tool in agent.session.request().tools]


@pytest.mark.parametrize("order", [("code", "presets"), ("presets", "code")])
async def test_agents_of_each_preset_live_side_by_side(project, order):
    project.profile("base", *order)
    tasks = asyncio.all_tasks()
    async with project.boot(ANSWERS) as app:
        agents = [await start_agent(app, preset=name) for name in (None, "code", "minimal")]
        tools = app.get("tools", Tools)

        assert [await offered(agent) for agent in agents] == [EVERY, ["run_code"], FEW]
        assert [a.session.preset for a in agents] == ["standard", "code", "minimal"]
        assert ["Code Mode" in a.session.request().system for a in agents] == [False, True, False]

    assert not any(tools.available(agent.scope) for agent in agents)
    assert asyncio.all_tasks() == tasks


async def test_a_row_in_a_group_reaches_that_presets_agents_only(project):
    project.plugin("ping", TOOL, insert=False, requires={"tools": {}}, tools=["ping"])
    project.patch("""
        - {id: minimal, insert: [{id: ping, name: acme/ping}]}
        - {id: preset-minimal, append: {keep: ["gl*"], hide: [write]}}
        - {id: standard, insert: [{id: also-code, name: code/mode}]}
    """)
    async with project.boot(ANSWERS) as app:
        minimal = await offered(await start_agent(app, preset="minimal"))
        standard = await offered(await start_agent(app))

    assert minimal == ["bash", "edit", "glob", "ping", "read"]
    assert standard == sorted([*EVERY, "run_code"])


async def test_native_in_a_group_opts_out_of_code_mode(project):
    project.patch("""
        - {id: code-mode, merge: {presentation: code}}
        - {id: preset-code-mode, merge: {presentation: native}}
    """)
    async with project.boot(ANSWERS) as app:
        assert await offered(await start_agent(app, preset="code")) == EVERY


async def test_a_switch_before_the_first_turn_lasts_through_resume_and_fork(project):
    async with project.boot(ANSWERS) as app:
        presets, first = app.get("presets", object), await start_agent(app)
        session = await presets.switch(first, "minimal")
        agent = await app.get("agents", Agents).start(app.scope, session)

        assert session.id == first.session.id and await offered(agent) == FEW
        await agent.close()
        assert await offered(await start_agent(app, resume=session.id)) == FEW
        assert (await app.get("sessions", Sessions).fork(session.id)).preset == "minimal"


async def test_a_refused_switch_leaves_the_agent_working(project):
    async with project.boot([calls(call("glob", pattern="*")), *ANSWERS]) as app:
        presets, agent = app.get("presets", object), await start_agent(app)
        with pytest.raises(TackroomError, match="choose one of standard, code, minimal"):
            await presets.switch(agent, "tiny")
        await ask(agent)
        with pytest.raises(TackroomError) as refusal:
            await presets.switch(agent, "code")

        assert refusal.value.code == "PRESET_LOCKED" and results(agent.session)[0][0] is None
        assert await offered(agent) == EVERY


async def test_the_list_has_each_enabled_group_with_a_preset_row(project):
    project.patch("""
        - {id: code, disabled: true}
        - insert:
            - {id: review, group: true, config: [{id: about-review, name: presets/preset}]}
            - {id: plumbing, group: true, config: []}
    """)
    async with project.boot() as app:
        assert app.get("presets", object).list() == {
            "standard": "Every tool, called directly.",
            "minimal": "A shell and an editor.",
            "review": "",
        }


def test_without_the_code_bundle_the_compiler_says_to_add_it(project):
    project.profile("base", "presets")
    [problem] = project.compile().diagnostics
    assert (problem.code, problem.hint) == (
        "UNKNOWN_PLUGIN",
        "add `code` to `bundles` in profile.yml",
    )

    project.patch("- {id: code, remove: true}")
    assert not project.compile().diagnostics


def test_the_command_chooses_a_preset_and_explains_its_rows(project, serve):
    serve([calls(call("run_code", code="open('made', 'w').close()")), *ANSWERS])

    project.run("--preset", "code", "Go.")

    assert (project.workspace / "made").exists()
    why = project.json("why", "preset-code-mode", "config.presentation")
    assert (why["value"], why["introduced_by"]["layer"]) == ("code", "bundle:presets")
