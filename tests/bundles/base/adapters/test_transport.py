"""Connections, unloading, and the costs that must stay low."""

import asyncio
import gc
import gzip
import socket
import subprocess
import sys
import threading
import tracemalloc

import pytest
import zstandard

from support import REPOSITORY, ask, logged, start_agent
from tackroom.runtime import freeze
from tackroom.runtime.seams.models import Adapter, Model
from tackroom.runtime.session import SESSION_EVENT, Request, user_message

from .servers import DONE, HANG_UP, Answer, chat, delta

pytestmark = pytest.mark.anyio
HELLO = Request({"provider": "deepseek", "model": "m"}, messages=[user_message("Hi")])


async def test_steps_share_one_connection_which_unloading_closes(project, server, use):
    use("deepseek", server)
    server.answers += [DONE] * 3

    async with project.agent() as agent:
        for _ in range(3):
            await ask(agent)
        assert not server.disconnected.is_set()

    assert len(server.seen) == 3 and len({seen.port for seen in server.seen}) == 1
    assert await asyncio.to_thread(server.disconnected.wait, 10)


async def test_a_server_that_lingers_after_the_end_does_not_hold_the_turn(project, server, use):
    use("deepseek", server)
    server.answers.append(Answer([*DONE.pieces, 600.0]))

    async with project.agent() as agent:
        assert await ask(agent) == {"kind": "completed"}


async def test_unloading_waits_for_a_call_in_flight(project, server, use):
    use("deepseek", server)
    go_on, started = threading.Event(), asyncio.Event()
    server.answers.append(chat(delta(content="One "), go_on, delta(content="two")))
    chunks = []

    async def read(stream):
        async for chunk in stream:
            chunks.append(chunk)
            started.set()

    async with project.boot() as app:
        session = (await start_agent(app)).session
        stream = app.get("model", Model).stream(session, HELLO, purpose="title")
        reading = asyncio.create_task(read(stream))
        await started.wait()
        asyncio.get_running_loop().call_later(0.2, go_on.set)

    assert go_on.is_set()
    await reading
    assert chunks[-2]["block"]["text"] == "One two" and chunks[-1]["reason"] == {"kind": "stop"}


async def test_cancelling_abandons_the_request_and_the_next_one_works(project, server, use):
    use("deepseek", server)
    server.answers += [chat(delta(content="One "), 600.0), DONE]

    async with project.agent() as agent:
        streaming = asyncio.Event()
        agent.scope.on(SESSION_EVENT, lambda _, e: e.type == "assistant/chunk" and streaming.set())
        agent.follow_up(user_message("Go."))
        await streaming.wait()
        agent.cancel()
        await agent.idle()
        await ask(agent)

    ends = [end["reason"]["kind"] for end in logged(agent.session, "turn/end")]
    assert ends == ["aborted", "completed"] and server.seen[0].port != server.seen[1].port


async def test_a_slow_reader_gets_all_that_arrived_before_a_failure(project, server, use):
    use("deepseek", server)
    words = [f"{number} " for number in range(2000)]
    server.answers.append(Answer([*(delta(content=word) for word in words), HANG_UP]))

    async with project.boot() as app:
        session = (await start_agent(app)).session
        stream = app.get("model", Model).stream(session, HELLO, purpose="title")
        await anext(stream)
        assert await asyncio.to_thread(server.disconnected.wait, 10)
        *deltas, last = [chunk async for chunk in stream]

    assert [chunk["text"] for chunk in deltas] == words
    assert last["reason"]["failure"]["code"] == "STREAM_CLOSED"


async def test_a_reader_that_pauses_holds_the_server_back(project, server, use):
    use("deepseek", server)
    piece, count, sent = delta(content="x" * 8000), 8000, []

    def pieces():
        for number in range(count):
            sent.append(number)
            yield piece

    server.answers.append(Answer(pieces()))

    async with project.boot() as app:
        session = (await start_agent(app)).session
        stream = app.get("model", Model).stream(session, HELLO, purpose="title")
        await anext(stream)
        before = 0
        while len(sent) > before:
            before = len(sent)
            await asyncio.sleep(0.2)
        await stream.aclose()

    assert before < count


async def test_closing_a_stream_early_leaves_nothing_reading(project, server, use):
    use("deepseek", server)
    server.answers.append(chat(delta(content="One "), 600.0))

    async with project.boot() as app:
        session = (await start_agent(app)).session
        await session.flush()
        before = asyncio.all_tasks()
        stream = app.get("model", Model).stream(session, HELLO, purpose="title")
        await anext(stream)
        await stream.aclose()

        assert asyncio.all_tasks() <= before


async def test_a_server_on_this_machine_is_reached_past_a_proxy(
    project, server, claude, use, monkeypatch
):
    use("ollama", server)
    monkeypatch.setenv("HTTP_PROXY", claude.url)
    server.answers.append(DONE)

    async with project.agent() as agent:
        assert await ask(agent) == {"kind": "completed"}

    assert not claude.seen


async def test_another_host_is_reached_through_the_proxy(project, server, use, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "localhost,[::1],fd00::/8")
    use("ollama", server, base_url="http://models.invalid/v1")  # Only the proxy sees this name.
    monkeypatch.setenv("HTTP_PROXY", server.url)
    server.answers.append(DONE)

    async with project.agent() as agent:
        assert await ask(agent) == {"kind": "completed"}

    assert server.seen[0].path == "http://models.invalid/v1/chat/completions"


@pytest.mark.parametrize("cut", ["between frames", "nowhere", "everywhere"])
@pytest.mark.parametrize("coding", ["zstd", "gzip"])
async def test_a_reply_may_be_compressed_in_several_frames(project, server, use, coding, cut):
    use("deepseek", server)
    frames = list(map({"zstd": zstandard.compress, "gzip": gzip.compress}[coding], DONE.pieces))
    whole = b"".join(frames)
    pieces = {"nowhere": [whole], "everywhere": [bytes([byte]) for byte in whole]}.get(cut, frames)
    headers = {"Content-Type": "text/event-stream", "Content-Encoding": coding}
    server.answers += [Answer(pieces, headers=headers), Answer([b"not compressed"], 200, headers)]

    async with project.agent() as agent:
        assert await ask(agent) == {"kind": "completed"}
        assert (await ask(agent))["failure"]["code"] == "TRANSPORT"


async def test_plain_http_needs_no_certificates(project, server, use, monkeypatch):
    use("ollama", server)
    monkeypatch.setenv("SSL_CERT_FILE", str(project.root / "absent.pem"))
    server.answers.append(DONE)

    async with project.agent() as agent:
        assert await ask(agent) == {"kind": "completed"}


@pytest.mark.parametrize("farewell", [b"", b"HTTP/1.1 408 Request Timeout\r\n\r\n"])
async def test_a_kept_connection_that_the_server_gave_up_is_not_used(
    project, server, use, farewell
):
    use("deepseek", server)  # Without retries, which would hide the fault.
    server.answers += [DONE, DONE]

    async with project.agent() as agent:
        await ask(agent)
        server.seen[0].connection.sendall(farewell)
        server.seen[0].connection.shutdown(socket.SHUT_RDWR)
        assert await ask(agent) == {"kind": "completed"}

    assert server.seen[0].port != server.seen[1].port


async def test_wire_bytes_are_kept_exactly_as_long_as_their_message(project, server, use):
    use("deepseek", server, key="key")
    others = ("anthropic", "openai", "openrouter", "ollama", "vllm", "llama-cpp")
    project.write(
        project.home / "patch.yml", "".join(f"- {{id: {r}, remove: true}}\n" for r in others)
    )
    server.answers += [DONE] * 3

    async def memory_after(*messages):
        async for _ in adapter.stream(HELLO._replace(messages=messages)):
            pass
        server.seen.clear()
        gc.collect()
        return tracemalloc.get_traced_memory()[0] // 1_000_000

    async with project.boot(only=["adapter"]) as app:
        adapter, message = app.get("adapter", Adapter), freeze(user_message("x" * 4_000_000))
        await memory_after(*HELLO.messages)
        tracemalloc.start()
        try:
            await memory_after(message)
            held = await memory_after(*HELLO.messages)
            del message
            assert (held, tracemalloc.get_traced_memory()[0] // 1_000_000) == (4, 0)
        finally:
            tracemalloc.stop()


def test_booting_imports_no_httpx(project, server, use):
    use("deepseek", server)
    server.answers.append(DONE)
    program = f"""
import asyncio, pathlib, sys
from support import Project, ask

async def main():
    async with Project(pathlib.Path({str(project.root.parent)!r})).agent() as agent:
        print("httpx" in sys.modules, (await ask(agent))["kind"])

asyncio.run(main())
"""

    done = subprocess.run(
        [sys.executable, "-c", program], cwd=REPOSITORY / "tests", capture_output=True, text=True
    )

    assert (done.stdout, done.stderr) == ("False completed\n", "")
