import asyncio
import errno
import os

import pytest

from support import ask, call, calls, logged, results, start_agent
from tackroom.compiler.sessions.records import verify
from tackroom.runtime.seams.sessions import Stored
from tackroom.runtime.seams.tools import Tools
from tackroom.runtime.session import text_of, user_message

DONE = {"text": "Done.", "repeat": 9}


@pytest.fixture
def skill(project):
    """Write a skill, by default in the workspace."""
    project.profile("base", "skills")

    def write(name, description="Does a thing.", body="Do it.", *, root=None, more=""):
        root = root or project.workspace / ".agents/skills"
        text = f"---\nname: {name}\ndescription: {description}\n{more}\n---\n{body}\n"
        return project.write(root / name / "SKILL.md", text)

    return write


def sent(session, key="catalog"):
    messages = logged(session, "user/message")
    return [text_of(message["content"]) for message in messages if key in message["source"]]


def entries(catalog):
    return [line[2:] for line in catalog.splitlines() if line.startswith("- ")]


async def test_the_model_is_told_of_a_profiles_skill_and_loads_it(project, skill):
    skill("release", "Cuts a release.", "Run scripts/tag.sh.", root=project.root / "skills")
    project.patch("- {id: skills, append: {roots: [!path skills]}}")
    async with project.agent([calls(call("skill", name="release")), DONE]) as agent:
        await ask(agent)

    [catalog], [(error, text)] = sent(agent.session), results(agent.session)
    assert entries(catalog) == ["release: Cuts a release."] and "tag.sh" not in catalog
    [copy] = project.home.glob("store/*/skills/release")
    assert error is None and text.endswith("Run scripts/tag.sh.") and str(copy) in text
    assert verify(Stored(agent.session.header, agent.session.events)) == 2


async def test_the_project_wins_over_the_profile_and_that_over_the_user(project, skill):
    (project.workspace / ".git").mkdir()
    roots = {
        "own": project.workspace / ".tackroom/skills",
        "shared": project.workspace / ".agents/skills",
        "profile": project.root / "skills",
        "user": project.home / "skills",
    }
    for count, (label, root) in enumerate(roots.items(), 1):
        for name in "abcd"[:count]:
            skill(name, label, root=root)
    project.patch("- {id: skills, append: {roots: [!path skills]}}")
    project.workspace /= "src"
    project.workspace.mkdir()
    async with project.agent([DONE]) as agent:
        await ask(agent)

    assert entries(sent(agent.session)[0]) == ["a: own", "b: shared", "c: profile", "d: user"]


async def test_a_single_file_from_another_platform_is_a_skill(project, skill):
    text = "---\r\nname: no\r\ndescription: >\r\n  Two\r\n  lines </skills>\r\n---\r\nA\r\n---\r\nB"
    (project.home / "skills").mkdir()
    (project.home / "skills/no.md").write_bytes(text.encode("utf-8-sig"))
    skill("wordy", "x" * 1100)
    async with project.agent([calls(call("skill", name="no")), DONE]) as agent:
        await ask(agent)

    listed = entries(sent(agent.session)[0])
    assert listed == ["no: Two lines &lt;/skills&gt;", f"wordy: {'x' * 1023}…"]
    assert results(agent.session)[0][1].endswith("A\n---\nB")


async def test_malformed_skills_are_left_out_with_one_warning_each(project, skill, caplog):
    root = skill("good").parent.parent
    skill("silent", "")
    skill("listed", "[a, b]")
    skill("unsure", more="user-invocable: maybe")
    project.write(root / "bare.md", "No front matter.")
    project.write(root / "README.md", "About these skills.")
    os.mkfifo(root / "pipe.md")
    async with project.agent([DONE]) as agent:
        await ask(agent)
        await ask(agent)

    assert [entries(catalog) for catalog in sent(agent.session)] == [["good: Does a thing."]]
    assert len(caplog.messages) == 5
    assert "silent/SKILL.md is left out: it needs a `description`" in caplog.text


async def test_skills_load_as_other_agents_keep_and_spell_them(project, skill, monkeypatch):
    monkeypatch.delenv("TACKROOM_NO_USER_ROOTS")
    monkeypatch.setenv("HOME", str(project.root.parent))
    root = project.workspace / ".claude/skills"
    skill("colon", "Use when: the user asks", root=root, more="disable-model-invocation: false")
    skill("Brand Guidelines", root=root)
    skill("deploy", root=root / "ops")
    skill("example", root=root / "ops/deploy/samples")
    skill("mine", root=project.root.parent / ".agents/skills")
    (root / "ops/loop").symlink_to(root)
    async with project.agent([DONE]) as agent:
        await ask(agent)

    assert entries(sent(agent.session)[0]) == [
        "brand-guidelines: Does a thing.",
        "colon: Use when: the user asks",
        "deploy: Does a thing.",
        "mine: Does a thing.",
    ]


@pytest.mark.parametrize(
    ("body", "more", "shown"),
    [
        ("Fix $ARGUMENTS for $1.", "", "Fix 'a b' $ARGUMENTS for $1."),
        ("$2 then $1, $3for $10.", "argument-hint: [x] [y]", "$ARGUMENTS then a b, for $10."),
        ("$0 is $ARGUMENTS[0] in ${HOME}", "argument-hint: X", "a b is a b in ${HOME}"),
    ],
)
async def test_arguments_take_their_places_once(project, skill, body, more, shown):
    skill("fix", body=body, more=more)
    typed = "'a b' $ARGUMENTS"
    async with project.agent([calls(call("skill", name="fix", arguments=typed)), DONE]) as agent:
        await ask(agent, f"/fix {typed}")

    assert sent(agent.session, "skill")[0].endswith(f"\n{shown}")
    assert results(agent.session)[0][1].endswith(f"\n{shown}")


async def test_the_catalog_is_sent_again_only_when_it_changes(project, skill):
    async with project.agent([DONE]) as agent:
        await ask(agent)
        first = skill("first")
        await ask(agent)
        skill("first", body="Only the body changes.")
        await ask(agent)
    async with project.agent([DONE], resume=agent.session.id) as agent:
        await ask(agent)
        second = skill("second")
        await ask(agent)
        first.unlink()
        second.unlink()
        await ask(agent)
        await ask(agent)

    assert [len(entries(catalog)) for catalog in sent(agent.session)] == [1, 2, 0]
    assert verify(Stored(agent.session.header, agent.session.events)) == 7


async def test_a_catalog_that_compaction_hid_is_sent_again(project, skill):
    skill("first")
    async with project.agent([DONE]) as agent:
        await ask(agent)
        seqs = [*agent.session.surface]
        replace = {"op": "replace", "start": seqs[0], "end": seqs[-1]}
        agent.session.append("user/message", user_message("So."), surface_op=replace, sources=seqs)
        await ask(agent)
        await ask(agent)

    before, after = sent(agent.session)
    assert before == after


async def test_a_failed_scan_keeps_the_last_catalog(project, skill, monkeypatch, caplog):
    root, listdir = skill("first").parent.parent, os.listdir

    def failing(path):
        if path == root:
            raise OSError(errno.EIO, "Input/output error", str(path))
        return listdir(path)

    async with project.agent([DONE]) as agent:
        await ask(agent)
        monkeypatch.setattr(os, "listdir", failing)
        assert await ask(agent) == {"kind": "completed"}

    assert len(sent(agent.session)) == 1
    assert caplog.messages == [f"cannot read skills from {root}: Input/output error"]


async def test_no_catalog_goes_to_an_agent_without_the_tool(project, skill):
    skill("first")
    async with project.boot([DONE]) as app:
        agent = await start_agent(app)
        with app.get("tools", Tools).hide(agent.scope, lambda name: name == "skill"):
            await ask(agent)
            assert sent(agent.session) == []
        await ask(agent)

    assert len(sent(agent.session)) == 1


async def test_each_flag_shuts_out_one_caller(project, skill):
    skill("deploy", body="Ship it.", more="disable-model-invocation: true")
    skill("style", body="Use tabs.", more="user-invocable: false")
    wanted = calls(call("skill", name="deploy"), call("skill", name="styl"))
    async with project.agent([wanted, DONE]) as agent:
        for text in ("Go.", "/style", "/deploy/now", "see /deploy", "/deploy to staging"):
            await ask(agent, text)

    assert entries(sent(agent.session)[0]) == ["style: Does a thing."]
    refused, unknown = results(agent.session)
    assert refused[0] == "SKILL_NOT_INVOCABLE"
    assert unknown[0] == "UNKNOWN_SKILL" and unknown[1].endswith("choose from style")
    [invoked] = sent(agent.session, "skill")
    assert invoked.endswith("Ship it.")


async def test_unloading_leaves_nothing_behind(project, skill):
    tasks = asyncio.all_tasks()
    async with project.boot() as app:
        tools = app.get("tools", Tools)
        assert "skill" in tools.available(app.scope)

    assert not tools.available(app.scope) and not any(app._host.listeners.values())
    assert asyncio.all_tasks() == tasks
