"""A tool with outside effects, and short ways to drive a store."""

import contextlib
import json
import time

from tackroom.runtime.seams.sessions import Store
from tackroom.runtime.session import Event, Session

PLUGINS = {"jsonl": "base/jsonl-store", "sqlite": "base/sqlite-store"}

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


@contextlib.asynccontextmanager
async def mounted(project):
    async with project.boot(only=["store"]) as app:
        yield app.get("store", Store)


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
