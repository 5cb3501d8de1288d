"""Sample logs, a tool with outside effects, and short ways to drive a store."""

import contextlib
import json
import time

import pytest

from tackroom.runtime import TackroomError
from tackroom.runtime.seams.sessions import Store
from tackroom.runtime.session import Event, Session

PLUGINS = {"jsonl": "base/jsonl-store", "sqlite": "base/sqlite-store"}
AWKWARD = "nul \0, line\nbreak\r\u2028\x85, \\u0000, 'quote\", tab\t, 日本語 🐎"

# Each call leaves a line in `effects`, with the log as far as the checkpoint must have taken it.
EFFECT_TOOL = """
    import hashlib, json, random
    from tackroom.runtime import plugin
    from tackroom.runtime.seams.tools import Tool, Tools

    async def run(call):
        events = call.agent.session.events
        seq = call.agent.session.unanswered[call.id]
        log = json.dumps([event.to_json() for event in events[: seq + 1]], sort_keys=True)
        effect = [call.agent.session.id, call.id, seq, hashlib.sha256(log.encode()).hexdigest()]
        with open("effects", "a") as file:
            file.write(json.dumps(effect) + "\\n")
        return random.Random(seq).randbytes(call.arguments.get("bytes", 10)).hex()

    @plugin
    async def apply(config: object, scope):
        tool = Tool(
            name="effect",
            description="Changes the outside world.",
            parameters={"type": "object"},
            run=run,
            parallel=lambda arguments: arguments.get("parallel", False),
        )
        scope.get("tools", Tools).register(scope, tool)
"""


def add_effect_tool(project):
    project.plugin("effect", EFFECT_TOOL, requires={"tools": {}})


def effects(project):
    """Each effect as (session id, call id, seq of its call, digest of the log through that)."""
    path = project.workspace / "effects"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def header(session_id="one", **more):
    fields = {"createdAt": 1700000000000, "manifestDigest": "sha256:00", "delegationDepth": 0}
    return {"version": 1, "id": session_id, **fields, **more}


def notes(start, stop):
    return [
        Event("acme/note", seq, 1000 + seq, {"text": f"note {seq}"}, ignorable=True)
        for seq in range(start, stop)
    ]


def chunks(*bodies, start=0):
    """Chunk events, whose times go both ways."""
    return [
        Event("assistant/chunk", seq, 1000 + seq * 7 % 5, {"turn": 1, "step": 1, "chunk": body})
        for seq, body in enumerate(bodies, start)
    ]


def delta(text, kind="text-delta", index=0):
    return {"type": kind, "index": index, "text": text}


def call_delta(text, **more):
    return {"type": "tool-call-delta", "index": 1, "id": "c1", **more, "argumentsDelta": text}


@contextlib.asynccontextmanager
async def mounted(project):
    async with project.boot(only=["store"]) as app:
        yield app.get("store", Store)


async def keep(store, *batches, session_id="one"):
    writer = await store.create(header(session_id))
    for batch in batches:
        await writer.write(batch)
    await writer.close()


async def refusal(code, work):
    with pytest.raises(TackroomError) as caught:
        await work
    assert caught.value.code == code, str(caught.value)
    return str(caught.value)


def verified_requests(stored):
    """Rebuild each request of a log and check its digest, as `session verify` does."""
    session, count = Session(stored.header), 0
    for event in stored.events:
        if event.type == "request/sent":
            assert event.data["digest"] == session.request_digest()
            count += 1
        session.load(event)
    return count


def session_command(project, *arguments):
    return project.cli("session", *arguments, "-p", project.root).stdout


def only_session(project):
    [found] = json.loads(session_command(project, "list", "--json"))
    return found["id"]


def exported(project, session_id):
    lines = session_command(project, "export", session_id).split("\n")[1:-1]
    return [Event.from_json(json.loads(line)) for line in lines]


def wait_until(condition, process):
    """Wait for something that a running process is about to do."""
    while not condition():
        assert process.poll() is None, process.communicate()
        time.sleep(0.001)
