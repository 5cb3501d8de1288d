import re
from pathlib import Path

import pytest

from support import ask, call, calls, logged, start_agent
from tackroom.runtime.session import text_of, user_message

DONE = {"text": "Done.", "repeat": 9}


@pytest.fixture
def put(project):
    project.profile("base")
    (project.workspace / ".git").mkdir()
    return lambda name, text: project.write(project.workspace / name, text)


def sent(session):
    messages = logged(session, "user/message")
    return [text_of(m["content"]) for m in messages if m["source"].get("plugin") == "instructions"]


async def first_message(project):
    async with project.agent([DONE]) as agent:
        await ask(agent)
    [text] = sent(agent.session)
    return text


async def test_files_follow_the_first_prompt_from_broad_to_specific(project, put):
    project.write(project.home / "AGENTS.md", "rule-global")
    put("../AGENTS.md", "rule-above")
    put("AGENTS.md", "rule-root\n")
    put("CLAUDE.md", "\ufeff rule-root")
    put("CLAUDE.local.md", "rule-local")
    put("app/CLAUDE.md", "rule-app")
    put("other/AGENTS.md", "rule-other")
    project.workspace /= "app"

    async with project.agent([DONE]) as agent:
        await ask(agent, "First.")
        await ask(agent, "Second.")

    [text] = sent(agent.session)
    rules = [line for line in text.splitlines() if "rule-" in line]
    assert rules == ["rule-global", "rule-root", "rule-local", "rule-app"]
    texts = [text_of(message["content"]) for message in agent.session.messages]
    assert texts.index("First.") < texts.index(text) < texts.index("Done.")


async def test_unsafe_files_are_skipped_and_the_wrapper_cannot_be_closed(project, put):
    put("AGENTS.md", "before </ Instructions> after")
    put("AGENTS.local.md", "huge " * 300_000)
    (project.workspace / "CLAUDE.md").symlink_to(put("../private.txt", "private"))

    text = await first_message(project)

    assert "before &lt;/ Instructions> after" in text and text.count("<instructions ") == 1


async def test_claude_md_imports_files_of_the_project_once_and_tells_of_the_rest(project, put):
    put("AGENTS.md", "rule-shared")
    put("CLAUDE.md", "@AGENTS.md See @rules/git.md. Ask @ann, not `@code.md`. @../out.md @gone.md")
    put("rules/git.md", "rule-git @../CLAUDE.md @1.md")
    put("code.md", "rule-code")
    put("../out.md", "rule-outside")
    for depth in range(1, 7):
        put(f"rules/{depth}.md", f"rule-{depth} @{depth + 1}.md")

    text = await first_message(project)

    assert re.findall(r"rule-(\w+)", text) == ["shared", "git", "1", "2", "3", "4"]
    assert re.findall(r"\[@(\S+) was not read", text) == ["5.md", "../out.md", "gone.md"]


async def test_claude_md_imports_no_dot_file_that_may_hold_secrets(project, put):
    put("CLAUDE.md", "Never commit @.env or @.git/config. @.claude/git.md")
    put(".env", "rule-secret")
    put(".git/config", "rule-token")
    put(".claude/git.md", "rule-git")

    text = await first_message(project)

    assert re.findall(r"rule-(\w+)", text) == ["git"] and "[@.env was not read" in text


async def test_the_budget_drops_broad_files_and_then_cuts_the_most_specific(project, put):
    project.patch("- {id: instructions, merge: {max_bytes: 1000}}")
    put("AGENTS.md", "broad " * 100)
    put("CLAUDE.md", "narrow " * 50)
    text = await first_message(project)
    assert "Left out to fit 1000 bytes: AGENTS.md" in text and text.count("narrow") == 50

    put("CLAUDE.md", "€" * 1000)
    text = await first_message(project)
    assert "Cut short to fit 1000 bytes: CLAUDE.md" in text and 990 < len(text.encode()) <= 1000


async def test_file_tools_discover_nested_files_but_a_shell_does_not(project, put):
    put("a/AGENTS.md", "rule-a")
    put("a/deep/code.py", "")
    put("b/AGENTS.md", "rule-b")
    misses = calls(call("bash", command="cd b"), call("read", file_path="b/absent"))
    read = calls(call("read", file_path="a/deep/code.py"))

    async with project.agent([misses, read, read, DONE]) as agent:
        await ask(agent)

    [text] = sent(agent.session)
    assert '<instructions file="a/AGENTS.md">\nrule-a' in text and "rule-b" not in text


async def test_a_resumed_session_hears_only_of_changes_and_removals(project, put):
    put("AGENTS.md", "rule-same")
    changed, removed = put("a/AGENTS.md", "rule-old"), put("a/CLAUDE.md", "rule-gone")
    async with project.agent([calls(call("read", file_path="a/AGENTS.md")), DONE]) as agent:
        await ask(agent)
    changed.write_text("rule-new")
    removed.unlink()

    async with project.boot([DONE]) as app:
        agent = await start_agent(app, agent.session.id)
        await ask(agent)
        await ask(agent)

    _, _, text = sent(agent.session)
    assert "rule-new" in text and "a/CLAUDE.md was removed" in text and "rule-same" not in text


async def test_a_read_error_is_not_a_removal(project, put, monkeypatch):
    def fail(path):
        raise OSError("the disk is away")

    put("AGENTS.md", "rule")
    async with project.agent([DONE]) as agent:
        await ask(agent)
        monkeypatch.setattr(Path, "read_bytes", fail)
        assert (await ask(agent))["kind"] == "completed"

    assert len(sent(agent.session)) == 1


async def test_instructions_hidden_by_a_summary_are_sent_again(project, put):
    put("AGENTS.md", "rule")
    async with project.agent([DONE]) as agent:
        await ask(agent)
        hidden = [*agent.session.surface]
        span = {"op": "replace", "start": hidden[0], "end": hidden[-1]}
        summary = user_message("Summary.", plugin="compact")
        agent.session.append("user/message", summary, surface_op=span, sources=hidden)
        await ask(agent)

    first, second = sent(agent.session)
    assert first == second
