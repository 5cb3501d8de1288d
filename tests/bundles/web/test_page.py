"""The page in real Chromium, driven by keyboard. Each test fails on any console error."""

import contextlib
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from conversation import LAST, PARTIAL, PATCH, REPLIES, TASKS
from drivers.web import launch, scrolls_sideways
from playwright.sync_api import expect

from support import call, calls

expect.set_options(timeout=20_000)

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"
SECRET = "sk-0123456789abcdef0123"
REFUSING = """
from tackroom.runtime import TackroomError, plugin
from tackroom.runtime.seams.commands import Command, offer_commands

async def refuse(agent, text):
    raise TackroomError("REFUSED", "not today")

async def commands(agent):
    return [Command(name="refuse", description="Fails", run=refuse)]

@plugin
async def apply(config, scope):
    offer_commands(scope, commands)
"""


@pytest.fixture
def visit(project, browser):
    project.profile("base", "web")
    errors = []

    def note(message):
        if message.type == "error" and "net::ERR_FAILED" not in message.text:
            errors.append(message.text)

    with contextlib.ExitStack() as stack:

        def start(*arguments, **options):
            site = stack.enter_context(launch(project, *arguments))
            page = stack.enter_context(browser.new_context(**options)).new_page()
            page.on("pageerror", errors.append)
            page.on("console", note)
            page.goto(site.address)
            return site, page

        yield start
    assert errors == []


def say(page, text, key="Enter"):
    box = page.get_by_label("Message")
    expect(box).to_be_focused()
    expect(box).to_have_value("")
    page.keyboard.insert_text(text)
    page.keyboard.press(key)


def test_a_conversation_with_approval_cancel_and_fork_works_by_keyboard(project, serve, visit):
    project.patch(PATCH)
    serve(REPLIES)
    site, page = visit()

    say(page, TASKS[0])
    expect(page.get_by_label("Approval")).to_contain_text("note.txt")
    assert site.launch["token"] not in page.url
    for key in ("Shift+Tab", "Shift+Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_text("Fork from here")).to_have_count(1)
    expect(page.locator(".call .gist")).to_have_text("note.txt")
    page.locator(".call summary").press("Enter")
    expect(page.locator(".diff .added")).to_have_text("+kept")

    page.get_by_text("Skip to the conversation").press("Enter")
    say(page, TASKS[1])
    expect(page.get_by_text(PARTIAL)).to_be_visible()
    say(page, "Later.", "Alt+Enter")
    expect(page.get_by_text("Queued: Later.")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.get_by_text("Stopped")).to_be_visible()
    expect(page.get_by_label("Message")).to_have_value("Later.")

    page.get_by_text("Fork from here").first.press("Enter")
    expect(page.get_by_text("Stopped")).to_have_count(0)
    expect(page.locator(".session")).to_have_count(2)
    say(page, TASKS[2])
    expect(page.locator(".said, .prose:visible")).to_have_text([TASKS[0], "Saved.", TASKS[2], LAST])


def test_text_stays_text_and_a_long_reply_survives_broken_connections(project, serve, visit):
    (project.workspace / "page.html").write_text(MARKUP)
    code = "".join(f"line {number}\n" for number in range(1500))
    text = (
        f"{MARKUP} **bold** [a file](a.py) [bad](javascript:alert(3))\n\n```\n{code}```\nThe end."
    )
    serve([calls(call("read", file_path="page.html")), {"text": text, "chunks": 700}])
    site, page = visit(color_scheme="dark")
    session = site.create()
    site.send(session, MARKUP)
    starts = []

    def break_mid_frame(route):
        """Pass on the first frame of events, and the start of the next."""
        starts.append(int(route.request.url.rpartition("=")[2]))
        if len(starts) > 1:
            return route.continue_()
        with site.http.stream("GET", route.request.url) as response:
            lines = response.iter_lines()
            return route.fulfill(body=f"{next(lines)}\n{next(lines)}\n{next(lines)[:999]}")

    page.route(re.compile("/events"), break_mid_frame)
    page.locator(".session").click()
    page.locator(".call summary").click()

    expect(page.locator(".result")).to_contain_text(MARKUP)
    expect(page.locator(".prose p")).to_have_text(
        [f"{MARKUP} bold a file [bad](javascript:alert(3))", "The end."]
    )
    assert page.locator(".prose pre").all_text_contents() == [code]
    assert starts == [0, 500]
    expect(page.locator("h1, .said, .session .title")).to_have_text([MARKUP] * 3)
    expect(page.locator("main :is(img, script), .prose a")).to_have_count(0)
    expect(page.locator("body")).to_have_css("background-color", "rgb(25, 27, 28)")


def test_the_trajectory_leads_from_a_step_to_the_layer_of_a_prompt_section(project, serve, visit):
    project.patch("""
        - insert: [{id: house-style, name: base/prompt-section, config: {text: Be brief.}}]
        - {id: model, merge: {context_window: 2000}}
    """)
    long = {"text": "A long reply. " * 200, "chunks": 600}
    serve([{"status": 503}, calls(call("glob", pattern="*")), long, {"text": "Done."}])
    _, page = visit()
    say(page, "Look around.")
    expect(page.get_by_text("Fork from here")).to_have_count(1)
    say(page, "And now?")
    expect(page.get_by_text("Fork from here")).to_have_count(2)

    page.get_by_role("link", name="Trace").first.press("Enter")
    rows, details = page.get_by_label("Trajectory"), page.get_by_label("Details")
    expect(details).to_contain_text("SERVER")
    expect(rows).to_contain_text("A summary replaced")
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(details.locator("h2")).to_have_text("Retry")
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)

    expect(details).to_contain_text("Matches the digest")
    expect(details.locator(".origin:has-text('house-style from profile') + pre")).to_have_text(
        "Be brief."
    )
    expect(rows.locator("[data-kind=tool] .state")).to_have_text(re.compile(r"\d m?s"))
    rows.get_by_text("A summary replaced").click()
    details.get_by_text("Stop working for a moment").wait_for()
    rows.locator("[data-kind=tool]").click()
    expect(details.get_by_role("link", name="tool-glob")).to_be_visible()
    rows.locator("[data-kind=attempt]").last.click()
    details.get_by_role("link", name="house-style").press("Enter")
    inventory = page.frame_locator("iframe")
    expect(inventory.get_by_text("Be brief.").locator("visible=true").first).to_be_visible()


def test_commands_are_listed_as_text_and_completed_by_keyboard(project, serve, visit):
    server = serve([{"text": "Released."}])
    project.profile("base", "web", "skills")
    for name in ("release", "review", "tidy"):
        skill = f"---\nname: {name}\ndescription: {MARKUP}\n---\nAlways {name} twice.\n"
        project.write(project.workspace / f".agents/skills/{name}.md", skill)
    _, page = visit()
    box, options = page.get_by_label("Message"), page.get_by_label("Commands").get_by_role("option")

    box.press_sequentially("/re")
    expect(options).to_have_text([f"/release [TEXT]{MARKUP}", f"/review [TEXT]{MARKUP}"])
    box.press("ArrowDown")
    box.press("Enter")
    expect(box).to_have_value("/review ")
    expect(options).to_have_count(0)
    box.press("Enter")
    expect(page.get_by_text("Released.")).to_be_visible()
    box.press("/")
    expect(options).to_have_count(3)

    assert "Always review twice." in str(server.requests[0])


def test_a_line_that_a_failed_turn_left_waits_for_the_user_and_can_be_withdrawn(
    project, serve, visit
):
    project.patch(PATCH)
    server = serve([REPLIES[0], {"status": 400}, {"text": "Kept it."}, {"text": "Listed."}])
    _, page = visit(viewport={"width": 390, "height": 700})
    say(page, TASKS[0])
    expect(page.get_by_label("Approval")).to_be_visible()
    for line in ("then delete it", "then list it", "then tidy"):
        say(page, line, "Alt+Enter")
    expect(page.locator(".strip")).to_have_count(3)
    expect(page.get_by_text("Allow once")).to_be_in_viewport(ratio=0.9)
    page.get_by_label("Queued: then tidy").get_by_text("Edit").click()
    expect(page.get_by_label("Message")).to_have_value("then tidy")
    assert page.get_by_label("Conversation").bounding_box()["height"] > 100
    assert not scrolls_sideways(page)
    page.get_by_text("Allow once").click()

    expect(page.get_by_label("Not sent: then delete it")).to_be_visible()
    page.reload()
    expect(page.get_by_label("Message")).to_have_value("then tidy")
    page.get_by_label("Message").fill("")
    say(page, "do not delete")
    expect(page.get_by_text("Kept it.")).to_be_visible()
    page.get_by_label("Not sent: then delete it").get_by_text("Remove").click()
    expect(page.locator(".strip")).to_have_count(1)
    page.get_by_label("Not sent: then list it").get_by_text("Send", exact=True).click()

    expect(page.get_by_text("Listed.")).to_be_visible()
    expect(page.locator(".strip")).to_have_count(0)
    expect(page.locator(".said")).to_have_text([TASKS[0], "do not delete", "then list it"])
    assert "then delete it" not in str(server.requests)


def test_an_old_step_of_a_forked_session_is_traced_to_its_own_lock(project, serve, visit):
    style = "- insert: [{id: style, name: base/prompt-section, config: {text: %s}}]\n"
    serve([{"text": "Again."}])
    project.patch(style % "Be brief.")
    with ThreadPoolExecutor(1) as pool:  # Playwright holds this thread's event loop.
        pool.submit(project.ask, "Name an animal.", replies=[{"text": "A zebra."}]).result()
    project.patch(style % "Be long." + f"- {{id: anthropic, merge: {{api_key: {SECRET}}}}}")
    site, page = visit()
    page.get_by_label("Search sessions").fill("ZEBRA")
    page.locator(".session").click()
    page.get_by_role("button", name="Fork", exact=True).dblclick()
    expect(page.get_by_text("Now running under")).to_be_visible()
    page.get_by_label("Message").focus()
    say(page, "Once more.")
    expect(page.get_by_text("Again.")).to_be_visible()

    page.get_by_role("link", name="Trace").first.click()
    details, inventory = page.get_by_label("Details"), page.frame_locator("iframe")
    expect(details).to_contain_text("another runs now")
    details.get_by_role("link", name="style", exact=True).click()
    expect(inventory.locator("summary", has_text="config.text")).to_contain_text("Be brief.")
    page.get_by_text("See the one that runs now").click()
    expect(inventory.locator("summary", has_text="config.text")).to_contain_text("Be long.")
    expect(inventory.get_by_label("List")).to_contain_text("LITERAL_CREDENTIAL")
    shown = project.cli("session", "show", site.get("/sessions")["sessions"][0]["id"]).stdout
    _, old, new = shown.split("From here on under the manifest")
    assert ("A zebra." in old, "Once more." in new) == (True, True)


def test_a_job_is_shown_and_stopped_and_a_subagent_is_only_watched(project, serve, visit):
    project.profile("base", "web", "jobs", "subagents")
    job = call("bash", command="sleep 600", run_in_background=True)
    child = {"text": "Looking around", "fault": "stall"}
    serve([calls(job), {"text": "Started."}, calls(call("subagent", prompt="Explore.")), child])
    _, page = visit()
    page.get_by_label("Permissions").select_option("read-only")
    page.get_by_label("Message").focus()
    say(page, "Start it.")
    expect(page.get_by_text("Waiting for a job")).to_be_visible()
    expect(page.get_by_label("Permissions")).to_have_value("read-only")
    page.get_by_label("Running bash-1: sleep 600").get_by_text("Stop job").click()
    expect(page.get_by_text("Ready", exact=True)).to_be_visible()

    say(page, "Delegate.")
    expect(page.locator(".session")).to_have_count(2)
    page.get_by_role("link", name="Trajectory").click()
    page.locator("[data-kind=tool]").last.click()
    page.get_by_role("link", name="Subagent started").click()
    expect(page.get_by_text("Only its parent can steer")).to_be_visible()
    expect(page.locator(".composer:visible, .menu:visible")).to_have_count(0)


def test_markdown_a_failed_command_and_the_list_of_sessions(project, serve, visit):
    project.plugin("refuse", REFUSING)
    text = "**Sizes**\n| a | b |\n|---|--:|\n| 1 | 2 |\n\n3. _one_ \\*\n   - inner\n4. [two][x]\n\n"
    text += "More.\n\n" * 60 + "[x]: https://example.com"
    serve([{"text": "Earlier."}, {"text": text, "chunks": 150}])
    site, page = visit()
    older = site.create()
    site.send(site.create(), "The newer one")
    site.send(older, "The older one")
    expect(page.locator(".session .title")).to_have_text(["The older one", "The newer one"])
    page.locator(".session").first.click()

    expect(page.locator(".prose td")).to_have_text(["1", "2"])
    expect(page.locator(".prose ol[start='3'] > li").first).to_have_text("one *inner")
    expect(page.locator(".prose :is(li > em, ol ul, li > a[href^=https])")).to_have_count(3)
    say(page, "/refuse my words")
    expect(page.locator(".said").last).to_have_text("/refuse my wordsNot sent to the model")
    page.get_by_label("Conversation").evaluate("feed => feed.scrollTo(0, 0)")
    page.get_by_text("Jump to the end").click()
    expect(page.locator(".footer").last).to_be_in_viewport()

    page.on("dialog", lambda dialog: dialog.accept("Tables"))
    for action, titles in (("Rename", ["Tables", "The newer one"]), ("Delete", ["The newer one"])):
        page.locator(".menu > summary").click()
        page.get_by_role("button", name=action).click()
        expect(page.locator(".session .title")).to_have_text(titles)


def test_after_a_reload_under_watch_only_the_earlier_steps_name_another_lock(project, serve, visit):
    serve([{"text": "One."}, {"text": "Two."}])
    _, page = visit("--watch")
    say(page, "First.")
    page.get_by_role("link", name="Trace").click()
    details = page.get_by_label("Details")
    expect(details).to_contain_text("Matches the digest")
    expect(details).not_to_contain_text("another runs now")

    project.patch("- insert: [{id: style, name: base/prompt-section, config: {text: Be brief.}}]")
    expect(details).to_contain_text("another runs now")
    page.get_by_label("Message").focus()
    say(page, "Second.")
    expect(page.locator("[data-kind=attempt]")).to_have_count(2)
    page.locator("[data-kind=attempt]").last.click()
    expect(details).to_contain_text("style from profile")
    expect(details).not_to_contain_text("another runs now")
