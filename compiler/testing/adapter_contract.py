"""What every provider of the service `adapter` must do, whatever its wire format."""

import asyncio
import contextlib
import json
import socket
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from typing import Any, Protocol, cast

from tackroom.runtime import JsonObject
from tackroom.runtime.seams.models import Model, Stream
from tackroom.runtime.seams.sessions import Sessions
from tackroom.runtime.session import Request, RequestConfig, ToolSchema, user_message

from .contract import Contract, check
from .mock_server import MockServer
from .relay import Relay
from .scratch import ScratchProject

_TEXT = 'Héllo,\n"wörld"\u2028 日本語 🐎'
_TOOL: ToolSchema = {"name": "look", "description": "Look.", "parameters": {"type": "object"}}
_STATUS_CODES = {400: "INVALID_REQUEST", 401: "AUTH", 429: "RATE_LIMIT", 500: "SERVER"}
_FAULT_CODES = {"cut": "STREAM_CLOSED", "bad_json": "MALFORMED_RESPONSE", "empty": "EMPTY_RESPONSE"}


class ScriptedServer(Protocol):
    """A server that plays a script of replies in a provider's wire format."""

    @property
    def base_url(self) -> str: ...

    @property
    def requests(self) -> Sequence[object]:
        """Each request that it has answered, in any form whose `str` shows the text in it."""


class AdapterContract(Contract):
    """Inherit from this in a pytest class, set `plugin`, and write `configure`.

    Unless the adapter speaks chat completions, write `serve` too.
    """

    def configure(self, project: ScratchProject, base_url: str) -> None:
        """Make the profile's model use `plugin`, and point that at `base_url`."""
        name = type(self).__name__
        raise NotImplementedError(f"{name} needs a method configure(project, base_url)")

    def serve(
        self, replies: Sequence[JsonObject]
    ) -> contextlib.AbstractContextManager[ScriptedServer]:
        """A server that answers each request with the next reply, as `mock-llm` takes them."""
        return MockServer(replies, keep_bodies=True)

    @check
    async def test_text_arrives_whole_and_in_order(self, project: ScratchProject) -> None:
        with self.serve([{"text": _TEXT, "chunks": 9}]) as server:
            async with self._requests(project, server.base_url) as send:
                chunks = await _read(send())

        assert _blocks(chunks) == [{"type": "text", "text": _TEXT}]
        assert chunks[-1]["reason"] == {"kind": "stop"}

    @check
    async def test_reasoning_is_a_block_of_its_own(self, project: ScratchProject) -> None:
        with self.serve([{"reasoning": "Think first.", "text": "Done."}]) as server:
            async with self._requests(project, server.base_url) as send:
                blocks = _blocks(await _read(send()))

        found = [(block["type"], block["text"]) for block in blocks]
        assert found == [("reasoning", "Think first."), ("text", "Done.")]

    @check
    async def test_tool_calls_arrive_whole_with_ids_of_their_own(
        self, project: ScratchProject
    ) -> None:
        made = [{"name": "look", "arguments": {"at": place}} for place in (_TEXT, "the sea")]
        with self.serve([{"tool_calls": made}]) as server:
            async with self._requests(project, server.base_url) as send:
                chunks = await _read(send())

        calls = _blocks(chunks)
        assert [{"name": c["name"], "arguments": json.loads(c["arguments"])} for c in calls] == made
        assert len({call["id"] for call in calls}) == len(made)
        assert chunks[-1]["reason"] == {"kind": "tool-calls"}

    @check
    async def test_the_server_is_sent_all_of_a_resumed_conversation(
        self, project: ScratchProject
    ) -> None:
        (project.workspace / "note.txt").write_text("Ship on Friday.")
        look = {"name": "read", "arguments": {"file_path": "note.txt"}}
        replies: list[JsonObject] = [
            {"reasoning": "Look first.", "tool_calls": [look]},
            {"text": "It names a day."},
            {"text": "Friday."},
        ]
        persona = ["persona.config.text=You are terse."]
        with self.serve(replies) as server:
            self._choose(project, server.base_url)
            async with project.open_agent(sets=persona) as agent:
                assert (await agent.ask("Open the note.")).reason == {"kind": "completed"}
            async with project.open_agent(sets=persona, resume=agent.session.id) as agent:
                assert (await agent.ask("Which day?")).text == "Friday."

        sent = str(server.requests[-1])
        history = ["Open the note.", "note.txt", "Ship on Friday.", "It names a day.", "Which day?"]
        for part in ("You are terse.", *history):
            assert part in sent
        assert all(tool["name"] in sent for tool in agent.session.request().tools)

    @check
    async def test_a_refusal_is_one_attempt_and_a_failure_with_a_code(
        self, project: ScratchProject
    ) -> None:
        replies = [{"status": status, "retry_after": 7} for status in _STATUS_CODES]
        with self.serve(replies) as server:
            async with self._requests(project, server.base_url) as send:
                failures = {status: _failure(await _read(send())) for status in _STATUS_CODES}

        assert {status: failure["code"] for status, failure in failures.items()} == _STATUS_CODES
        assert failures[429].get("providerRetryAfterMs") == 7000
        assert len(server.requests) == len(replies)

    @check
    async def test_a_broken_reply_is_a_failure_and_no_short_answer(
        self, project: ScratchProject
    ) -> None:
        replies = [{"text": "Half of this", "fault": fault} for fault in _FAULT_CODES]
        with self.serve(replies) as server:
            async with self._requests(project, server.base_url) as send:
                codes = {fault: _failure(await _read(send()))["code"] for fault in _FAULT_CODES}

        assert codes == _FAULT_CODES

    @check
    async def test_a_response_that_ends_in_good_order_before_its_last_event_is_a_failure(
        self, project: ScratchProject
    ) -> None:
        replies = [{"text": "Half of this", "fault": "cut"}]
        with self.serve(replies) as server, Relay(server.base_url) as relay:
            async with self._requests(project, relay.base_url) as send:
                assert _failure(await _read(send()))["code"] == "STREAM_CLOSED"

    @check
    async def test_a_server_that_is_down_is_a_failure(self, project: ScratchProject) -> None:
        with _refusing_url() as base_url:
            async with self._requests(project, base_url) as send:
                assert _failure(await _read(send()))["code"] == "TRANSPORT"

    @check
    async def test_a_reply_streams_and_can_be_cancelled_half_way(
        self, project: ScratchProject
    ) -> None:
        streaming = asyncio.Event()

        async def watch(stream: Stream) -> None:
            async with contextlib.aclosing(stream):
                async for chunk in stream:
                    if chunk["type"] == "text-delta":
                        streaming.set()

        with self.serve([{"text": "Half of this", "fault": "stall"}, {"text": "Next."}]) as server:
            async with self._requests(project, server.base_url) as send:
                async with asyncio.TaskGroup() as tasks:
                    watching = tasks.create_task(watch(send()))
                    await streaming.wait()
                    watching.cancel()

                assert watching.cancelled()
                assert _blocks(await _read(send())) == [{"type": "text", "text": "Next."}]

    @check
    async def test_requests_at_the_same_time_stay_apart(self, project: ScratchProject) -> None:
        texts = [letter * 40 for letter in "abc"]
        with self.serve([{"text": text, "chunks": 40} for text in texts]) as server:
            async with self._requests(project, server.base_url) as send:
                replies = await asyncio.gather(*(_read(send()) for _ in texts))

        assert sorted(block["text"] for chunks in replies for block in _blocks(chunks)) == texts

    def _choose(self, project: ScratchProject, base_url: str) -> None:
        self.configure(project, base_url)
        rows = project.compile().manifest.rows
        bound = [rows[name].plugin for name in rows["model"].bindings["adapter"]]
        assert bound == [self.plugin], f"configure() must make the model use {self.plugin}"

    @contextlib.asynccontextmanager
    async def _requests(
        self, project: ScratchProject, base_url: str
    ) -> AsyncIterator[Callable[[], Stream]]:
        """Gives a function that sends one request to the adapter, with no loop and no retry."""
        self._choose(project, base_url)
        async with project.boot(only=["model", "sessions"]) as app:
            model, session = app.get("model", Model), await app.get("sessions", Sessions).create()
            config = cast(RequestConfig, {**model.route(model.config).defaults, **model.config})
            request = Request(config, "Be brief.", [_TOOL], [user_message("Go.")])
            yield lambda: model.stream(session, request, purpose="contract")


@contextlib.contextmanager
def _refusing_url() -> Iterator[str]:
    with socket.socket() as held:  # Bound and not listening, so that the port is ours and refuses.
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


async def _read(stream: Stream) -> list[Any]:
    chunks = [chunk async for chunk in stream]
    kinds = [chunk["type"] for chunk in chunks]
    assert kinds.count("finish") == 1 and kinds[-1] == "finish", "a stream ends with one `finish`"
    return chunks


def _failure(chunks: Sequence[Any]) -> JsonObject:
    reason = chunks[-1]["reason"]
    assert reason["kind"] == "error"
    assert reason["failure"]["message"]
    return cast(JsonObject, reason["failure"])


def _blocks(chunks: Sequence[Any]) -> list[JsonObject]:
    """The blocks of a good reply, each of which must be what its deltas add up to."""
    assert chunks[-1]["reason"]["kind"] != "error", chunks[-1]["reason"]
    blocks = []
    for index in sorted({chunk["index"] for chunk in chunks if "index" in chunk}):
        own = [chunk for chunk in chunks if chunk.get("index") == index]
        assert (own[0]["type"], own[-1]["type"]) == ("block-start", "block-end")
        start, *deltas, end = own
        block = end["block"]
        assert start["blockType"] == block["type"]
        assert {delta["type"] for delta in deltas} == {f"{block['type']}-delta"}
        if block["type"] == "tool-call":
            assert "".join(delta["argumentsDelta"] for delta in deltas) == block["arguments"]
        else:
            assert "".join(delta["text"] for delta in deltas) == block["text"]
        blocks.append(block)
    return blocks
