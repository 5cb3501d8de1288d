"""A server can hold a request only so long, and fill only so much memory, without an event."""

import gzip
import itertools

import pytest

from support import ask

from .servers import Answer, chat, delta, event
from .test_failures import failures

pytestmark = pytest.mark.anyio
MIB = b"x" * 2**20


async def test_an_event_over_the_limit_is_refused_before_its_end(project, server, use):
    use("deepseek", server)
    zipped = {"Content-Type": "text/event-stream", "Content-Encoding": "gzip"}
    answers = [
        Answer(itertools.chain([b"data: "], itertools.repeat(MIB))),
        Answer(itertools.repeat(b"data: %b\n" % MIB)),
        Answer([gzip.compress(b"data: " + MIB * 20, 1)], headers=zipped),
    ]
    for failure in await failures(project, server, answers):
        assert failure["code"] == "MALFORMED_RESPONSE" and "16 MiB" in failure["message"]


async def test_the_limit_is_on_each_event_and_not_on_the_reply(project, server, use):
    use("deepseek", server)
    padded = b": %b\n%b" % (MIB * 9, delta(content="a"))
    server.answers[:] = [chat(padded, padded, delta("stop"))]
    async with project.agent() as agent:
        assert (await ask(agent))["kind"] == "completed"


@pytest.mark.parametrize("piece", [b": keep-alive\n\n", b"data:\n\n", event("ping")])
async def test_keep_alives_alone_time_out(project, server, use, piece):
    use("deepseek", server, idle_seconds=0.3)
    [failure] = await failures(project, server, [Answer(itertools.cycle([piece, 0.01]))])
    assert failure["code"] == "TIMEOUT" and "keep-alives for 0.9 s" in failure["message"]
