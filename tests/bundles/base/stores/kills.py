"""Kills one session's process again and again, at seeded points, and checks what is left."""

import hashlib
import json
import random
import signal
import time

from support import call, calls

from .kit import (
    PLUGINS,
    add_effect_tool,
    effects,
    mounted,
    session_command,
    verified_requests,
    wait_until,
)

BUSY = {
    **calls(call("effect", parallel=True), call("effect", parallel=True), call("effect")),
    "reasoning": "Three more.",
    "text": "Working on it, in many small pieces.",
    "chunks": 30,
    "repeat": 100_000,
}


async def kill_and_resume(project, serve, kind, seed, kills):
    project.patch(f"""
        - {{id: store, use: {PLUGINS[kind]}}}
        - {{id: sessions, merge: {{batch_ms: 2}}}}
    """)
    add_effect_tool(project)
    seeded, server = random.Random(seed), serve([BUSY])
    resume, before, startup = [], [], 0

    for number in range(kills):
        began, asked = time.monotonic(), len(server.records)
        with project.start(*resume, "Keep working.") as process:
            try:
                if number and seeded.random() < 0.2:  # While it loads and repairs the log.
                    time.sleep(startup * seeded.uniform(0.6, 1))
                else:
                    wait_until(lambda asked=asked: len(server.records) > asked, process)
                    startup = time.monotonic() - began
                    time.sleep(seeded.uniform(0, 0.08))
            finally:
                process.kill()
        assert process.returncode == -signal.SIGKILL

        # Mounted anew each time, so that no open connection spares the next run its recovery.
        async with mounted(project) as store:
            [header] = await store.list()
            _, events = stored = await store.read(header["id"])
        assert verified_requests(stored)
        assert events[: len(before)] == before
        assert_nothing_happened_unlogged(project, events, server)
        resume, before = ["--resume", header["id"]], events

    # A request that a kill cut short has no whole body, and says nothing about the transcript.
    verdicts = {record["verdict"] for record in server.records if "body" in record}
    assert verdicts <= {"ok", "disconnected"}, verdicts
    last = serve([{"text": "Finished."}])
    assert "Finished." in project.run(*resume, "Finish.").stdout
    assert {record["verdict"] for record in last.records} == {"ok"}
    session_command(project, "verify", resume[1])


def assert_nothing_happened_unlogged(project, events, server):
    """Each request and each effect came after a checkpoint, so the log must reach that far."""
    answered = [record for record in server.records if record["n"]]
    assert sum(event.type == "request/sent" for event in events) >= len(answered)
    done = effects(project)
    assert len({call_id for _, call_id, _, _ in done}) == len(done), "a call ran twice"
    for _, call_id, seq, _ in done:
        assert (events[seq].type, events[seq].data["callId"]) == ("tool/call", call_id)
    for _, _, seq, digest in done[-3:]:
        log = json.dumps([event.to_json() for event in events[: seq + 1]], sort_keys=True)
        assert hashlib.sha256(log.encode()).hexdigest() == digest
