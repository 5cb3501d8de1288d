"""The page in real Chromium, driven by keyboard. Each test fails on any console error."""

import contextlib
import re

import pytest
from conversation import LAST, PARTIAL, PATCH, REPLIES, TASKS
from drivers.web import launch
from playwright.sync_api import expect

from support import call, calls

expect.set_options(timeout=20_000)

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"


@pytest.fixture
def visit(project, browser):
    project.profile("base", "web")
    errors = []

    def note(message):
        if message.type == "error" and "net::ERR_FAILED" not in message.text:
            errors.append(message.text)

    with contextlib.ExitStack() as stack:

        def start(**options):
            site = stack.enter_context(launch(project))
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

    page.get_by_text("Fork from here").first.press("Enter")
    expect(page.get_by_text("Stopped")).to_have_count(0)
    expect(page.locator(".session")).to_have_count(2)
    say(page, TASKS[2])
    expect(page.locator(".said, .prose:visible")).to_have_text([TASKS[0], "Saved.", TASKS[2], LAST])


def test_text_stays_text_and_a_long_reply_survives_broken_connections(project, serve, visit):
    (project.workspace / "page.html").write_text(MARKUP)
    code = "".join(f"line {number}\n" for number in range(1500))
    text = f"{MARKUP} **bold** [bad](javascript:alert(3))\n\n```\n{code}```\nThe end."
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
        [f"{MARKUP} bold [bad](javascript:alert(3))", "The end."]
    )
    assert "\n".join(page.locator(".prose pre").all_text_contents()) == code.strip()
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
    expect(details).to_contain_text("house-style from profile")
    expect(rows.locator("[data-kind=tool] .state")).to_have_text(re.compile(r"\d m?s"))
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
