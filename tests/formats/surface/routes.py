"""The web front end's routes: one visit to each, with the status and the keys of its answer."""

import json
from urllib.parse import parse_qs

import httpx
from driving import keys, serving, write

REPLIES = [
    {"tool_calls": [{"name": "write", "arguments": {"file_path": "note.txt", "content": "kept"}}]},
    {"text": "Saved."},
]
PATCH = [
    {"insert": [{"id": "scripted", "name": "base/scripted", "config": {"replies": REPLIES}}]},
    {"id": "model", "merge": {"provider": "scripted", "model": "demo"}},
    {"id": "approval", "merge": {"ask": ["write"]}},
]


class Visitor:
    def __init__(self, http):
        self.http, self.facts, self.names = http, [], {}

    def visit(self, route, **body):
        method, path = route.split()
        response = self.http.request(method, path.format(**self.names), json=body or None)
        self.facts.append((route, f"answers {response.status_code}"))
        if response.headers.get("content-type") != "application/json":
            return None
        self.facts += [(route, key) for key in keys(response.json())]
        return response.json()

    def wait_for(self, kind):
        """Follow the session from its start, and give its first event of this type."""
        route = "/api/sessions/{id}/events?from=0"
        with self.http.stream("GET", route.format(**self.names)) as response:
            for frame in map(json.loads, response.iter_lines()):
                self.facts += [(f"GET {route}", f".{key}") for key in frame]
                for event in frame.get("events", ()):
                    if event["type"] == kind:
                        return event
        raise LookupError(f"the stream ended without {kind}")

    def note_state(self):
        """The first frame of a stream, which is steady while the session waits for an answer."""
        route = "/api/sessions/{id}/events?from=0"
        with self.http.stream("GET", route.format(**self.names)) as response:
            state = json.loads(next(response.iter_lines()))["state"]
        self.facts += [(f"GET {route}", key) for key in keys(state, ".state")]


def facts():
    write("profile.yml", {"name": "acme", "bundles": ["base", "web"]})
    write("patch.yml", PATCH)
    with serving("run") as address:
        origin, _, fragment = address.partition("/#")
        headers = {"authorization": f"Bearer {parse_qs(fragment)['token'][0]}"}
        with httpx.Client(base_url=origin, headers=headers, timeout=60, trust_env=False) as http:
            visitor = Visitor(http)
            visit_all(visitor)
    return visitor.facts


def visit_all(visitor):
    visit, names = visitor.visit, visitor.names
    visit("GET /")
    visit("GET /static/index.html")
    names["inventory"] = visit("GET /api/about")["inventory"]
    visit("GET {inventory}")

    names["id"] = visit("POST /api/sessions")["id"]
    visit("POST /api/sessions/{id}/send", text="Save a note.", steer=False)
    names["question"] = visitor.wait_for("approval/asked")["data"]["id"]
    visitor.note_state()
    visit("POST /api/sessions/{id}/approvals/{question}", allow=True)
    end = visitor.wait_for("turn/end")["seq"]
    names["seq"] = visitor.wait_for("request/sent")["seq"]

    visit("GET /api/sessions/{id}/requests/{seq}")
    visit("GET /api/recent")
    visit("POST /api/sessions/{id}/permit", preset="read-only")
    visit("POST /api/sessions/{id}/cancel")
    visit("POST /api/sessions/{id}/release")
    visit("GET /api/sessions?search=note")
    visit("POST /api/sessions/{id}/resume")
    visit("POST /api/sessions/{id}/fork", boundary=end)
    visit("POST /api/sessions/missing/resume")
