"""The installed command, through a pseudo-terminal."""

import re
import signal

from conversation import PATCH
from drivers.chat import CONTROL_C, ENTER, UP, Terminal

from support import call, calls, logged, results
from tackroom.compiler.sessions.records import verify
from tackroom.runtime.seams.sessions import Store, Stored
from tackroom.runtime.session import Session, text_of

STALL = {"text": "Weighing options", "fault": "stall"}


async def stored(project):
    """Every stored session, oldest first. Each one verifies."""
    async with project.boot(only=["store"]) as app:
        store = app.get("store", Store)
        headers = sorted(await store.list(), key=lambda header: header["createdAt"])
        sessions = [Session(*await store.read(header["id"])) for header in headers]
    for session in sessions:
        verify(Stored(session.header, session.events))
    return sessions


def typed(session):
    messages = logged(session, "user/message")
    return [text_of(m["content"]) for m in messages if m["source"]["kind"] == "user"]


async def test_a_turn_shows_calls_diffs_markdown_and_tokens_and_a_resume_shows_it_again(
    project, serve
):
    project.write(project.workspace / "note.txt", "Ship on Friday.\n")
    edit = call("edit", file_path="note.txt", old_string="Friday", new_string="Monday")
    answer = {"text": "# Plan\n\nIt is **Monday** for a List<Day>.\n", "chunks": 30}
    serve([calls(call("read", file_path="note.txt")), calls(edit), answer, {"text": "Welcome."}])
    shown = ["> Move it", "● edit note.txt", "-Ship on Friday.", "+Ship on Monday."]
    shown += ["\nPlan\n", "It is Monday for a List<Day>."]

    with Terminal(project, "Move", "it") as first:
        first.expect("Done in")
        first.send("/tokens", until="This session:")
        first.send("/quit")
        assert first.wait() == 0
    with Terminal(project, "--resume", re.search(r"--resume (\S+)", first.text)[1]) as second:
        second.expect("Resumed session")
        second.expect("deepseek-flash · workspace-write")
        second.press(UP + UP)
        second.expect("> /tokens")
        second.press(CONTROL_C)
        second.send("Back\x1b\ragain", until="Done in")
        assert second.leave() == 0

    for text in (first.text, second.text):
        assert [text.count(part) for part in shown] == [1] * len(shown), text
    [session] = await stored(project)
    out = sum(reply["usage"]["outputTokens"] for reply in logged(session, "assistant/message")[:3])
    assert re.search(rf"This session: [\d,]+ tokens in \([\d,]+ cached\), {out} out", first.text)
    assert typed(session) == ["Move it", "Back\nagain"]
    assert (project.home / "chat-history").stat().st_mode & 0o777 == 0o600


async def test_a_question_shows_all_arguments_and_ignores_keys_typed_before_it(project, serve):
    content = "".join(f"line {number}\n" for number in range(200)) + "x" * 300 + "END"
    write = calls(call("write", file_path="a.txt", content=content))
    serve([write, write, {"text": "Written."}, write])
    project.patch(PATCH)

    with Terminal(project, "Go") as terminal:
        terminal.press("y")
        terminal.expect("Allow write?")
        assert all(f"line {number} " in terminal.text for number in range(200))
        assert "x" * 300 + "END" in re.sub(r"[\s│]", "", terminal.text)
        terminal.press(ENTER)  # With the earlier y, this would have been a yes.
        terminal.send("n", until="needs your approval")
        terminal.expect("Allow write?")
        assert not (project.workspace / "a.txt").exists()
        terminal.send("y", until="Done in")
        terminal.send("es, again", until="needs your approval")  # The draft is back.
        terminal.expect("Allow write?")
        terminal.press(CONTROL_C)
        terminal.expect("Cancelled.")
        assert terminal.leave() == 0

    [session] = await stored(project)
    outcomes = [decided["outcome"] for decided in logged(session, "approval/decided")]
    assert outcomes == ["rejected", "allowed-once", "cancelled"]
    assert typed(session) == ["Go", "yes, again"]
    assert (project.workspace / "a.txt").read_text() == content


async def test_enter_steers_a_running_turn_and_control_c_cancels_only_the_turn(project, serve):
    wait = call("bash", command="until [ -e go ]; do sleep 0.02; done", description="Wait")
    serve([calls(wait), STALL])

    with Terminal(project, "Start") as terminal:
        terminal.expect("● bash until")
        terminal.send("Use tabs", until="queued: Use tabs")
        terminal.send("/new", until="error[BUSY]")
        (project.workspace / "go").touch()
        terminal.expect("Weighing")
        terminal.send("Too late", until="queued: Too late")
        terminal.press(CONTROL_C)
        terminal.expect("Cancelled.")
        assert "Not sent: Too late" in terminal.text
        terminal.press(CONTROL_C)
        terminal.expect("Ctrl-C again")
        terminal.press(CONTROL_C)
        assert terminal.wait() == 0

    [session] = await stored(project)
    assert typed(session) == ["Start", "Use tabs"]
    [end] = logged(session, "turn/end")
    assert end["reason"] == {"kind": "aborted", "reason": {"kind": "user"}}


async def test_commands_explain_change_compact_fork_and_switch_sessions(project, serve):
    project.profile("base", "chat", "skills", "titles")
    skill = "---\nname: greet\ndescription: Greets.\n---\nSay ahoy."
    project.write(project.workspace / ".agents/skills/greet.md", skill)
    serve([{"text": "A long answer. " * 100}, {"text": "Fine.", "repeat": 4}])

    with Terminal(project) as terminal:
        terminal.expect("/help lists")
        terminal.send("/help", until="start a new line")
        terminal.send("/fork", until="no turn to fork from")
        terminal.send("/compcat", until="did you mean /compact?")
        terminal.send("/why modle", until="error[UNKNOWN_ROW]")
        terminal.send("/why model provider", until="bundle:base")
        terminal.send("/permissions root", until="error[UNKNOWN_PRESET]")
        terminal.send("/permissions read-only", until="Permissions: read-only")
        terminal.send("/etc/hosts is wrong", until="Done in")
        terminal.send("/why bash", until="tool-bash (base/bash)")
        terminal.send("Second", until="Done in")
        terminal.send("/compact", until="Compacted about")
        terminal.send("/fork 9", until="choose one from 1 to 2")
        terminal.send("/fork 1", until="Forked into")
        terminal.send("In the fork", until="Done in")
        terminal.send("/new", until="starts a new session")
        terminal.send("/greet Ada", until="Done in")
        terminal.send("/rename A  fresh start", until="now called")
        terminal.send("/resume", until="  A fresh start")
        terminal.send("/resume nothing", until="error[SESSION_NOT_FOUND]")
        terminal.send("/resume " + re.search(r"--resume (\S+)", terminal.text)[1], until="Resumed")
        assert terminal.leave() == 0

    first, fork, fresh = await stored(project)
    assert terminal.text.count("> Second") == 2
    assert first.latest("sandbox/mode").data["mode"] == "read-only"
    assert first.latest("compaction/summary")
    assert fork.header["parentSession"] == first.id
    assert (typed(fork), typed(fresh)) == (["/etc/hosts is wrong", "In the fork"], ["/greet Ada"])
    assert "Say ahoy." in "".join(text_of(message["content"]) for message in fresh.messages)


async def test_no_text_steers_the_terminal_and_a_signal_closes_the_turn(project, serve):
    title, clear = "\x1b]0;owned\x07", "\x1b[2J"
    project.patch(PATCH)
    project.write(project.workspace / "trap.txt", f"{title}{clear}\n")
    text = f"{title} [red]a[/red] b&#x202e;c <http://a/%1b[2J>\n\n```\n{clear}\n```\n"
    made = [call("read", file_path="trap.txt"), call("write", file_path=title, content=clear)]
    serve([{"reasoning": clear, "text": text, "chunks": 40, **calls(*made)}, STALL])

    with Terminal(project, "Go") as terminal:
        terminal.expect("Allow write?")
        terminal.send("y", until="Weighing")
        terminal.process.send_signal(signal.SIGTERM)
        assert terminal.wait() == 143

    assert not re.search("\x1b]|\x1b\\[2J|\x07|\u202e", terminal.raw)
    assert "\\x1b]0;owned\\x07 [red]a[/red]" in terminal.text
    [session] = await stored(project)
    assert [code for code, _ in results(session)] == [None, None]
    assert session.latest("turn/end").data["reason"]["kind"] == "aborted"


def test_a_missing_key_or_service_is_named_and_what_plugins_print_is_kept(project):
    project.patch("- {id: compaction, disabled: true}")
    source = """
        from tackroom.runtime import plugin
        from tackroom.runtime.seams.agents import AGENT_ERROR

        @plugin
        async def apply(config: object, scope):
            scope.on(AGENT_ERROR, lambda agent, failure: print("printed"))
            scope.on(AGENT_ERROR, lambda agent, failure: 1 / 0)
    """
    project.plugin("noisy", source)

    with Terminal(project, "Hello") as terminal:
        terminal.expect("error[MISSING_CREDENTIAL]")
        terminal.send("/compact", until="provides 'compaction'")
        assert terminal.leave() == 0

    assert "set the environment variable DEEPSEEK_API_KEY" in " ".join(terminal.text.split())
    assert "\nprinted\n" in terminal.text
    assert "\nwarning: a listener of agent/error failed" in terminal.text


def test_without_a_terminal_it_points_to_headless(project):
    done = project.run("Hello", status=1)

    assert "needs a terminal" in done.stderr
    assert "-p headless" in done.stderr


def test_a_plugins_command_is_listed_completed_and_sent_even_if_it_is_like_one_of_ours(
    project, serve
):
    server = serve([{"text": "Done."}])
    project.profile("base", "chat", "skills")
    skill = '---\nname: forks\ndescription: "Count \\e[2J forks."\n---\nCount them twice.\n'
    project.write(project.workspace / ".agents/skills/forks.md", skill)

    with Terminal(project) as terminal:
        terminal.expect("/help lists")
        terminal.press("/for")
        terminal.expect("Count \\x1b[2J forks.")
        terminal.press(CONTROL_C)
        terminal.send("/help", until="/forks [TEXT]")
        terminal.send("/forks", until="Done in")
        assert terminal.leave() == 0

    assert "Count them twice." in str(server.requests[0]) and "\x1b[2J" not in terminal.raw
