"""Drives the web front end: as a process, over its HTTP API, and in Chromium."""

import contextlib
import json
import shutil
import signal
from urllib.parse import parse_qs

import httpx
from conversation import PARTIAL, TASKS

# Only the loopback server may be contacted: no updates, no telemetry, and no name resolves.
QUIET_CHROMIUM = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-gpu",
    "--disable-sync",
    "--no-pings",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
CHROMIUM = shutil.which("chromium")


class Site:
    """A client of the server at a launch address."""

    def __init__(self, address):
        self.address = address
        self.origin, _, fragment = address.partition("/#")
        self.launch = {key: value for key, [value] in parse_qs(fragment).items()}
        headers = {"authorization": f"Bearer {self.launch['token']}"}
        self.http = httpx.Client(base_url=f"{self.origin}/api", headers=headers, timeout=60)

    def get(self, path, **query):
        return self.http.get(path, params=query).raise_for_status().json()

    def post(self, path, **body):
        response = self.http.post(path, json=body)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def create(self):
        return self.post("/sessions")["id"]

    def frames(self, session, start=0):
        with self.http.stream("GET", f"/sessions/{session}/events?from={start}") as response:
            yield from map(json.loads, response.raise_for_status().iter_lines())

    def until(self, session, wanted, start=0):
        """On one connection, the events from `start` through the first of this type or test."""
        seen = []
        with contextlib.closing(self.frames(session, start)) as frames:
            for event in (event for frame in frames for event in frame.get("events", ())):
                seen.append(event)
                if wanted(event) if callable(wanted) else event["type"] == wanted:
                    return seen
        raise AssertionError(f"the stream ended after {seen[-3:]}")

    def state(self, session):
        with contextlib.closing(self.frames(session)) as frames:
            return next(frames)["state"]

    def send(self, session, text, wanted="turn/end"):
        """Send a message, and give the events that follow, as `until` does."""
        start = self.state(session)["length"]
        self.post(f"/sessions/{session}/send", text=text)
        return self.until(session, wanted, start)


@contextlib.contextmanager
def launch(project, *arguments):
    """`tackroom run` of the project, which Ctrl-C must then end quietly."""
    with project.start(*arguments) as process:
        try:
            address = process.stdout.readline().strip()
            assert address, process.stderr.read()
            site = Site(address)
            site.process = process
            with site.http:
                yield site
            process.send_signal(signal.SIGINT)
            _, errors = process.communicate(timeout=30)
            assert process.returncode in (130, 143), errors
            assert "Traceback" not in errors, errors
        finally:
            process.kill()


@contextlib.contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET_CHROMIUM)
        with contextlib.closing(browser):
            yield browser


def scrolls_sideways(page):
    """Whether the page, or one of its panes, is wider inside than it is shown."""
    panes = page.locator("html, main, main > *")
    return panes.evaluate_all("all => all.some(pane => pane.scrollWidth > pane.clientWidth)")


def streamed(text):
    """A test for `until`: whether the reply so far holds `text`."""
    parts = []

    def test(event):
        parts.append(event["data"].get("chunk", {}).get("text", ""))
        return text in "".join(parts)

    return test


def play(project):
    project.profile("base", "web")
    with launch(project) as site:
        session = site.create()
        asked = site.send(session, TASKS[0], "approval/asked")[-1]
        site.post(f"/sessions/{session}/approvals/{asked['data']['id']}", allow=True)
        site.until(session, "turn/end", asked["seq"])

        partial = site.send(session, TASKS[1], streamed(PARTIAL))[-1]
        site.post(f"/sessions/{session}/cancel")
        site.until(session, "turn/end", partial["seq"])

        site.send(session, TASKS[2])
