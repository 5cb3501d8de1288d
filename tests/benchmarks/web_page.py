"""How long the web page's main thread stays busy at a time, under heavy sessions.

Run `python tests/benchmarks/web_page.py`. It exits 1 if any task takes over 250 ms.
"""

import asyncio
import contextlib
import os
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from drivers.web import chromium, launch
from playwright.sync_api import expect

from support import Project, ask, call, calls, start_agent
from tackroom.compiler.testing.mock_server import MockServer

LIMIT_MS, TURNS, SESSIONS, CHUNKS = 250, 500, 1000, 100_000
ANSWER = "It is **fine**, as `notes.txt` says.\n\n- one point\n- another\n\n```\nmake test\n```\n\n"
LONG_REPLY = ("The quick brown fox jumps over the lazy dog. " * 8 + ANSWER) * 1200 + "The end."
# The browser reports tasks and frames from 50 ms. A frame also counts waits for the compositor.
OBSERVE = """
window.slow = {longtask: [], "long-animation-frame": []};
for (const type in slow) {
  const note = (list) => slow[type].push(...list.getEntries().map((entry) => entry.duration));
  new PerformanceObserver(note).observe({type, buffered: true});
}
"""


async def fill_store(project):
    """Make the sessions with the real loop, and give the id of the long one."""
    (project.workspace / "notes.txt").write_text("A line of notes.\n" * 40)
    turn = [calls(call("read", file_path="notes.txt")), {"text": ANSWER, "chunks": 20}]
    async with project.boot([{"text": "Hello.", "repeat": SESSIONS - 1}, *turn * TURNS]) as app:
        for number, turns in enumerate([1] * (SESSIONS - 1) + [TURNS]):
            agent = await start_agent(app)
            for _ in range(turns):
                assert await ask(agent, f"Task {number}") == {"kind": "completed"}
            await agent.close()
    return agent.session.id


def measure(page, address, session):
    """Yield each scene's name once it has played."""

    def exhaust(button):
        while button.is_visible():
            with page.expect_response("**/api/sessions?*"):
                button.click()
            page.wait_for_timeout(100)

    def show_all(selector, count):
        while (earlier := page.locator(".feed > .more")).is_visible():
            earlier.click()
        expect(page.locator(selector)).to_have_count(count)

    page.goto(address)
    expect(page.locator(".session")).to_have_count(50)
    exhaust(page.locator("#sessions .more"))
    expect(page.locator(".session")).to_have_count(SESSIONS)
    yield f"list all {SESSIONS:,} sessions"
    page.locator(f".session[href$='{session}']").click()
    expect(page.locator(".footer").last).to_contain_text(f"Turn {TURNS}")
    expect(page.locator(".footer").last).to_be_in_viewport()
    yield f"open {TURNS} turns"
    show_all(".footer", TURNS)
    yield "show every turn in the chat"
    page.locator(".tabs a").last.click()
    expect(page.locator(".detail")).to_contain_text("Matches the digest")
    yield "open the trajectory and the last request"
    show_all(".row[data-kind=turn]", TURNS)
    yield "show every turn in the trajectory"
    page.locator(".tabs a").first.click()
    page.locator("textarea").fill("Write at length.")
    page.locator("textarea").press("Enter")
    expect(page.locator(".footer").last).to_contain_text(f"Turn {TURNS + 1}")
    expect(page.locator(".prose p").last).to_have_text("The end.")
    expect(page.locator(".footer").last).to_be_in_viewport()
    yield f"stream {CHUNKS:,} chunks into it"
    page.reload()
    expect(page.locator(".prose p").last).to_have_text("The end.")
    expect(page.locator(".footer").last).to_be_in_viewport()
    yield "reload with that reply"


def main():
    expect.set_options(timeout=120_000)
    with contextlib.ExitStack() as stack:
        project = Project(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        project.profile("base", "web")
        session = asyncio.run(fill_store(project))
        project.use_server(
            stack.enter_context(MockServer([{"text": LONG_REPLY, "chunks": CHUNKS}]))
        )
        site, browser = stack.enter_context(launch(project)), stack.enter_context(chromium())
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.add_init_script(OBSERVE)
        print(f"Chromium {browser.version}, {os.cpu_count()} cores, {len(LONG_REPLY):,} characters")
        print(f"{'':42}{'longest task':>14}{'longest frame':>15}{'took':>9}{'load':>6}")
        worst, started = 0, time.monotonic()
        for scene in measure(page, site.address, session):
            took = time.monotonic() - started
            page.wait_for_timeout(500)
            slow = page.evaluate(
                "Object.values(slow).map((each) => Math.max(0, ...each.splice(0)))"
            )
            task, frame = (f"{ms:.0f} ms" if ms else "< 50 ms" for ms in slow)
            print(f"{scene:42}{task:>14}{frame:>15}{took:7.1f} s{os.getloadavg()[0]:6.1f}")
            worst, started = max(worst, slow[0]), time.monotonic()
    return worst > LIMIT_MS


if __name__ == "__main__":
    sys.exit(main())
