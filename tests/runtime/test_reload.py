"""Moving a running app from one manifest to another."""

import asyncio
import json
import subprocess
import sys

import pytest

from support import TACKROOM, ask, call, calls, logged, results, start_agent
from tackroom.compiler.sessions.records import verify
from tackroom.runtime import RELOAD_FAILED, TackroomError
from tackroom.runtime.seams.sessions import Stored
from tackroom.runtime.seams.tools import Tools

TRACED = """
from tackroom.runtime import plugin

@plugin
async def apply(config, scope):
    def say(word):
        with (scope.home / "trace").open("a") as trace:
            print(word, scope.row.id, *config.values(), file=trace)
    if config.get("fail"):
        raise ValueError("refused")
    for key in scope.row.declaration.get("provides", ()):
        scope.provide(key, config)
    say("up")
    yield
    say("down")
"""
WAITING = """
import asyncio
from tackroom.runtime import TackroomError, plugin

class Front:
    def __init__(self, config):
        self.config = config

    async def run(self, arguments):
        if self.config.get("broken"):
            raise TackroomError("NO_START", "cannot serve")
        print("serving", *arguments, flush=True)
        await asyncio.Event().wait()

    def handover(self):
        return ["again"]

@plugin
async def apply(config, scope):
    scope.provide("frontend", Front(config))
"""
ANY = {"additionalProperties": True}
OK = {"text": "ok", "repeat": 9}
EVERYTHING = [
    "base",
    "code",
    "presets",
    "subagents",
    "jobs",
    "shell",
    "skills",
    "titles",
    "webtools",
]


@pytest.fixture
def rows(project):
    project.profile()
    project.plugin("db", TRACED, provides={"db": {}}, config=ANY)
    project.plugin("user", TRACED, requires={"db": {}}, config=ANY)
    project.plugin("watcher", TRACED, requires={"db": {"live": True}})
    project.plugin("other", TRACED, config=ANY)
    return project


def take_trace(project):
    lines = (project.home / "trace").read_text().splitlines()
    (project.home / "trace").write_text("")
    return lines


def moved(project, *sets):
    return project.compile(sets=sets).distribution


async def test_only_changed_rows_and_their_dependents_reload(rows):
    async with rows.boot() as app:
        take_trace(rows)
        assert await app.reload(moved(rows, "db.config.n=1")) == ["db", "user"]
        assert take_trace(rows) == ["down user", "down db", "up db 1", "up user"]
        assert await app.reload(moved(rows, "db.config.n=1")) == []


async def test_a_failure_restores_the_previous_rows_and_is_broadcast(rows):
    async with rows.boot() as app:
        before, heard = app.manifest, []
        app.scope.on(RELOAD_FAILED, heard.append)
        take_trace(rows)
        with pytest.raises(TackroomError, match=r"row 'user'.*refused") as caught:
            await app.reload(moved(rows, "db.config.n=1", "user.config.fail=true"))
        assert take_trace(rows) == [
            "down user",
            "down db",
            "up db 1",
            "down db 1",
            "up db",
            "up user",
        ]
        assert (app.manifest, heard) == (before, [caught.value])

        rows.write("bundles/acme/other.py", "syntax error")
        with pytest.raises(TackroomError, match="SyntaxError"):
            await app.reload(moved(rows))
        assert take_trace(rows) == []


async def test_a_live_session_goes_on_under_the_new_model_and_logs_the_digest(project, serve):
    server = serve([OK])
    async with project.boot() as app:
        agent = await start_agent(app)
        await ask(agent)
        changes = (
            "model.config.model=other",
            "deepseek.config.idle_seconds=9",
            "tool-grep.disabled=true",
        )
        assert await app.reload(moved(project, *changes)) == ["deepseek", "model", "tool-grep"]
        assert await ask(agent) == {"kind": "completed"}
    session = agent.session
    assert [record["body"]["model"] for record in server.records] == ["deepseek-flash", "other"]
    assert logged(session, "manifest/changed") == [{"digest": app.manifest.digest}]
    assert verify(Stored(session.header, session.events)) == 2


async def test_a_reloaded_approval_row_covers_the_running_agent(project):
    async with project.boot([calls(call("glob", pattern="*")), OK]) as app:
        agent = await start_agent(app)
        assert "loop" not in await app.reload(moved(project, "approval.config.deny=[glob]"))
        await ask(agent)
    assert results(agent.session)[0][0] == "TOOL_DENIED"


async def test_an_edited_preset_serves_new_sessions_and_the_old_one_ends_with_its_last_agent(
    project,
):
    project.plugin("inner", TRACED, insert=False, config=ANY)
    project.patch("""
        - insert:
            - id: team
              group: true
              config:
                - {id: motto, name: base/prompt-section, config: {text: Old motto.}}
                - {id: inner, name: acme/inner}
    """)
    async with project.boot([OK]) as app:
        old = await start_agent(app, preset="team")
        with pytest.raises(TackroomError):
            await app.reload(moved(project, "inner.config.fail=true"))
        await app.reload(moved(project, "motto.config.text=New motto.", "inner.config.n=2"))
        new = await start_agent(app, preset="team")
        await ask(old), await ask(new)
        assert [a.session.request().system[-10:] for a in (old, new)] == [
            "Old motto.",
            "New motto.",
        ]
        assert take_trace(project) == ["up inner", "up inner 2"]
        await old.close()
        (
            await app.scope.settled(),
            await app.reload(moved(project, "motto.config.text=New motto.", "inner.config.n=2")),
        )
        assert take_trace(project) == ["down inner"]


async def test_unloading_any_row_leaves_nothing_of_it_behind(project):
    project.profile(*EVERYTHING)
    whole, idle = project.compile().distribution, asyncio.all_tasks()

    def registered(app):
        heard = [placed for hook in app._host.listeners.values() for placed in hook]
        return sorted(
            p.scope.row.id for p in (*heard, *app.get("tools", Tools).available(app.scope).values())
        )

    async with project.boot() as app:
        before, tasks, tried = registered(app), asyncio.all_tasks(), 0
        for row in whole.manifest.rows:
            if (without := project.compile(sets=[f"{row}.disabled=true"])).ok:
                tried += 1
                await app.reload(without.distribution)
                assert row not in registered(app)
                await app.reload(whole)
                assert (registered(app), len(asyncio.all_tasks())) == (before, len(tasks)), row
    assert tried > 30
    assert asyncio.all_tasks() == idle


def test_a_distribution_that_lists_no_capability_imports_none(project):
    script = "import json, sys, atexit; from tackroom.compiler.cli import main\n"
    script += "atexit.register(lambda: print(json.dumps([*sys.modules]))); main()"
    done = subprocess.run(
        [sys.executable, "-c", script, "run", "-p", "demo", "hi"],
        cwd=project.workspace,
        capture_output=True,
        text=True,
        check=True,
    )
    tops = {name.partition(".")[0] for name in json.loads(done.stdout.splitlines()[-1])}
    assert len([name for name in tops if name.startswith("tackroom_bundle_")]) == 2
    assert not tops & {
        "mcp",
        "acp",
        "opentelemetry",
        "starlette",
        "psycopg",
        "prompt_toolkit",
        "rich",
        "httpx",
        "sqlite3",
    }


def test_watch_reloads_on_save_and_survives_a_bad_edit(rows):
    rows.plugin("front", WAITING, provides={"frontend": {}}, config=ANY)

    def until(stream, text):
        return next(line for line in stream if text in line)

    with rows.start("--watch", "first") as process:
        try:
            assert until(process.stdout, "serving") == "serving first\n"
            rows.write(rows.home / "patch.yml", "- {id: other, merge: {n: 1}}")
            assert until(process.stderr, "Reloaded").startswith("Reloaded other (")
            rows.patch("- {id: othr, disabled: true}")
            until(process.stderr, "did you mean 'other'?"), until(process.stderr, "keeps running")
            rows.patch("- {id: front, merge: {n: 1}}")
            assert until(process.stdout, "serving") == "serving again\n"
            rows.patch("- {id: front, merge: {broken: true}}")
            until(process.stderr, "NO_START")
            assert until(process.stdout, "serving") == "serving again\n"
        finally:
            process.terminate()
    assert process.returncode == 143
    assert take_trace(rows).count("up db") == 1
    assert (
        subprocess.run([TACKROOM, "run", "--watch", "--locked"], capture_output=True).returncode
        == 2
    )


async def test_a_call_is_not_looked_up_in_a_half_reloaded_tree(project):
    source = """
        import asyncio
        from tackroom.runtime import plugin
        from tackroom.runtime.seams.tools import Tool, Tools

        @plugin
        async def apply(config, scope):
            async def run(call):
                if "n" not in config:
                    scope.get("begun", object).set()
                    await leaving.wait()
                return config

            leaving, tools = asyncio.Event(), scope.get("tools", Tools)
            with tools.register(scope, Tool(name="slow", description="", parameters={}, run=run)):
                yield
            leaving.set()
            await asyncio.sleep(0.05)
    """
    signal = "import asyncio\nfrom tackroom.runtime import plugin\n@plugin\n"
    signal += "async def apply(config, scope): scope.provide('begun', asyncio.Event())"
    project.plugin("signal", signal, provides={"begun": {}})
    project.plugin("slow", source, requires={"tools": {}, "begun": {}}, config=ANY)
    async with project.boot([calls(call("slow"), call("slow")), OK]) as app:
        turn = asyncio.create_task(ask(agent := await start_agent(app)))
        await app.get("begun", asyncio.Event).wait()
        await app.reload(moved(project, "slow.config.n=1"))
        await turn
    assert results(agent.session) == [(None, "{}"), (None, '{"n": 1}')]
