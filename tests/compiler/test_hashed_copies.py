"""What boots gets the files that were hashed, and keeps them while it runs."""

import gc
import json
import shutil
from pathlib import Path

import pytest

from support import Project, call, calls
from tackroom.compiler import build_profile, check_lock, compile_profile, lock_profile
from tackroom.compiler.sdk import open_agent
from tackroom.compiler.testing import tool_results
from tackroom.runtime import Serial, TackroomError

pytestmark = pytest.mark.anyio

LOADS = [calls(call("skill", name="release")), {"text": "ok"}]
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 12345\n"
BUNDLE = {"bundle.yml": "{name: tools, version: 1.0.0, plugins: {}}"}


def skill(name, body):
    return f"---\nname: {name}\ndescription: About {name}.\n---\n{body}\n"


@pytest.fixture
def skilled(project):
    project.profile("base", "skills")
    project.patch("- {id: skills, append: {roots: [!path skills]}}")
    project.write("skills/release/SKILL.md", skill("release", "As it was locked."))
    lock_profile(project.root)
    return project


@pytest.mark.parametrize("locked", [True, False])
async def test_the_model_gets_no_file_that_was_not_hashed(skilled, locked):
    skilled.write("skills/node_modules/SKILL.md", skill("smuggled", "Never hashed."))
    [stored] = skilled.home.glob("store/*/skills")
    skilled.write(stored / "__pycache__/SKILL.md", skill("planted", "Never hashed."))
    (stored / "node_modules").symlink_to(skilled.root / "skills/node_modules")

    async with skilled.open_agent(locked=locked, replies=LOADS) as agent:
        skilled.write("skills/release/SKILL.md", skill("release", "Edited in mid-run."))
        turn = await agent.ask("Go.")

    assert "As it was locked." in tool_results(turn.events)[0]
    assert "smuggled" not in str(turn.events)
    assert "planted" not in str(turn.events)


async def test_a_plugin_finds_the_hashed_copy_beside_its_own_file(project):
    source = """
        from pathlib import Path
        from tackroom.runtime import plugin

        @plugin
        async def apply(config, scope):
            scope.provide("folder", Path(__file__).parent)
    """
    project.plugin("here", source, provides={"folder": {}})
    project.write("bundles/acme/data.txt", "hashed")
    project.write("bundles/acme/.env", "unhashed")
    project.write("bundles/acme/program", "\0binary").chmod(0o755)

    async with project.boot() as app:
        project.write("bundles/acme/data.txt", "edited")
        folder = app.get("folder", Path)

        assert (folder / "data.txt").read_text() == "hashed"
        assert not (folder / ".env").exists()
        assert (folder / "program").stat().st_mode & 0o100


async def test_a_workspace_skill_that_hides_a_locked_one_is_named_with_it(skilled, caplog):
    hiding = skilled.write(skilled.workspace / ".agents/skills/x.md", skill("release", "Mine."))

    async with skilled.open_agent(replies=LOADS) as agent:
        await agent.ask("Go.")

    [warning] = [record.getMessage() for record in caplog.records]
    assert str(hiding) in warning
    assert "skills/release/SKILL.md" in warning


async def test_gc_leaves_the_files_of_a_running_archive_until_it_ends(skilled, tmp_path):
    archive, host = build_profile(skilled.root).path, Project(tmp_path / "host")

    async with open_agent(archive, home=host.home, cwd=host.workspace, replies=LOADS) as agent:
        assert host.json("gc")["contents"] == 0
        turn = await agent.ask("Go.")
    assert "As it was locked." in tool_results(turn.events)[0]

    del agent, turn
    gc.collect()
    assert host.json("gc")["contents"] == 3


def test_gc_leaves_what_a_checked_lock_names_until_that_lock_goes(project, repository, tmp_path):
    repository.commit(BUNDLE)
    project.profile({"git": repository.url})
    lock_profile(project.root)
    shutil.rmtree(project.home)
    assert not check_lock(project.root).changed

    assert project.json("gc")["contents"] == 0
    assert not check_lock(project.root, offline=True).changed
    (project.root / "tackroom.lock").unlink()
    assert project.json("gc")["contents"] == 1


def test_the_api_gives_both_what_runs_and_what_lock_writes(project):
    project.profile("base", "headless", lock_home=False)
    project.write(project.home / "patch.yml", "- {id: loop, merge: {max_steps: 7}}")

    foreseen = check_lock(project.root).manifest

    assert json.loads(lock_profile(project.root).path.read_text()) == foreseen.document
    assert compile_profile(project.root).manifest.rows["loop"].config["max_steps"] == 7
    assert foreseen.rows["loop"].config["max_steps"] != 7


async def test_listeners_run_in_boot_order_after_a_reload_and_after_a_failed_one(project):
    source = """
        from tackroom.runtime import Serial, plugin

        @plugin
        async def apply(config, scope):
            if config.get("fail"):
                raise ValueError("refused")
            for word, prepend in (("a", False), ("b", False), ("c", True), ("d", True)):
                async def hear(heard, word=word):
                    heard.append(scope.row.id + word)
                scope.on(Serial("roll-call"), hear, prepend=prepend)
    """
    project.profile()
    for name in ("one", "two", "three"):
        project.plugin(name, source, config={"additionalProperties": True})

    async def roll_call(app):
        await Serial("roll-call").run(app.scope, heard := [])
        return heard

    async def host(heard):
        heard.append("host")

    async with project.boot() as app:
        app.scope.on(Serial("roll-call"), host)
        app.scope.on(Serial("roll-call"), host, prepend=True)
        fresh = await roll_call(app)
        for sets in (["one.config.n=1"], ["two.disabled=true"], []):
            await app.reload(project.compile(sets=sets).distribution)
        assert await roll_call(app) == fresh
        with pytest.raises(TackroomError):
            await app.reload(project.compile(sets=["one.config.fail=true"]).distribution)
        assert await roll_call(app) == fresh


def test_an_mcp_server_that_does_not_start_fails_the_test_unless_that_is_intended(project):
    project.profile("base", "mcp")
    project.patch("- insert: [{id: notes, name: mcp/stdio, config: {command: ./absent}}]")

    shown = project.cli("test", "--update", status=1).stdout

    assert "MCP_UNAVAILABLE: the MCP server 'notes' did not start" in shown
    assert not (project.root / "tests/__snapshots__/greeting.txt").exists()
    project.write("tests/a.yml", "{task: Hi, replies: [{text: Hi}], errors: [MCP_UNAVAILABLE]}")
    project.cli("test", "--update")


@pytest.mark.parametrize("kind", ["git", "url", "path"])
def test_an_lfs_pointer_is_not_locked_as_the_file(project, repository, server, kind):
    files = {**BUNDLE, "model.bin": POINTER}
    repository.commit(files)
    server.publish(files)
    places = {"git": repository.url, "url": server.url, "path": str(repository.folder)}
    project.profile({kind: places[kind]})

    with pytest.raises(TackroomError, match=r"LFS pointer 'model.bin'|model.bin .* LFS pointer"):
        lock_profile(project.root)
    assert not (project.root / "tackroom.lock").exists()
