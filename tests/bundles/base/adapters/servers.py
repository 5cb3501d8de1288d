"""Loopback servers for the adapters: one that plays raw answers, and a strict Anthropic one."""

import contextlib
import hashlib
import json
import re
import socket
import threading
from collections.abc import Iterable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

HANG_UP = object()


class Answer(NamedTuple):
    """Each piece is an HTTP chunk, an event to wait for, seconds of silence, or `HANG_UP`."""

    pieces: Iterable
    status: int = 200
    headers: dict = {"Content-Type": "text/event-stream"}


class Seen(NamedTuple):
    path: str
    headers: dict
    body: dict
    port: int
    connection: socket.socket


def refuse(status, body, headers=None):
    text = body if isinstance(body, str) else json.dumps(body)
    return Answer([text.encode()], status, {"Content-Type": "application/json", **(headers or {})})


def data(event):
    return b"data: %b\n\n" % json.dumps(event, ensure_ascii=False).encode()


def delta(finish=None, **fields):
    return data({"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]})


def fragment(index=0, id=None, name=None, arguments=None):
    function = {"name": name, "arguments": arguments}
    return delta(tool_calls=[{"index": index, "id": id, "function": function}])


def chat(*pieces):
    return Answer([*pieces, b"data: [DONE]\n\n"])


DONE = chat(delta(content="Done."), delta("stop"))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()
        self.server.disconnected.set()

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])).decode())
        headers = {name.lower(): value for name, value in self.headers.items()}
        seen = Seen(self.path, headers, body, self.client_address[1], self.connection)
        self.server.seen.append(seen)
        answer = self.server.answer(seen)
        self.send_response(answer.status)
        for name, value in {**answer.headers, "Transfer-Encoding": "chunked"}.items():
            self.send_header(name, value)
        self.end_headers()
        for piece in answer.pieces:
            if piece is HANG_UP:
                self.close_connection = True
                return
            if isinstance(piece, threading.Event):
                piece.wait(30)
            elif isinstance(piece, float):
                self.server.closing.wait(piece)
            elif piece:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")


class Loopback(ThreadingHTTPServer):
    """Gives its `answers` in order, and keeps the requests in `seen`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answers, self.seen = [], []
        self.closing, self.disconnected = threading.Event(), threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"

    def answer(self, seen):
        return self.answers.pop(0) if self.answers else refuse(400, "no answer is left")

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


def event(kind, **fields):
    return b"event: %b\n%b" % (kind.encode(), data({"type": kind, **fields}))


def problem(kind, message):
    return {"type": "error", "error": {"type": kind, "message": message}}


class StrictAnthropic(Loopback):
    """Refuses what the Messages API refuses. An answer is a list of blocks, or an `Answer`.

    A signature covers its thinking, and the system text, tools and messages before it.
    """

    FIELDS = """model max_tokens messages stream system tools temperature stop_sequences
        cache_control thinking output_config"""
    always_thinks = False

    def answer(self, seen):
        if not seen.headers.get("x-api-key"):
            return refuse(401, problem("authentication_error", "x-api-key header is required"))
        if why := next(self._faults(seen), None):
            return refuse(400, problem("invalid_request_error", why))
        blocks = super().answer(seen)
        return blocks if isinstance(blocks, Answer) else Answer(self._events(seen.body, blocks))

    def _faults(self, seen):
        body, thinking = seen.body, seen.body.get("thinking", {})
        if seen.path != "/v1/messages" or seen.headers.get("anthropic-version") != "2023-06-01":
            yield "wrong path or version"
        yield from (f"{key}: extra input" for key in body.keys() - set(self.FIELDS.split()))
        if not 1024 <= thinking.get("budget_tokens", 1024) < max(body["max_tokens"], 1025):
            yield "budget_tokens must be at least 1024, and below max_tokens"
        if self.always_thinks and thinking.get("type") == "disabled":
            yield '"thinking.type.disabled" is not supported for this model.'
        if "block_binding" in thinking and "binding" not in seen.headers.get("anthropic-beta", ""):
            yield "thinking.block_binding: extra input"
        if any(set(t) != {"name", "description", "input_schema"} for t in body.get("tools", ())):
            yield "tools: malformed"
        roles = [message["role"] for message in body["messages"]]
        if roles != ["user", "assistant"] * (len(roles) // 2) + ["user"]:
            yield "roles must alternate, and start and end with the user"
        waiting, used = [], set()
        for position, message in enumerate(body["messages"]):
            blocks = message["content"]
            answered = [block.get("tool_use_id") for block in blocks]
            if answered[: len(waiting)] != waiting or any(answered[len(waiting) :]):
                yield "each tool_use needs its tool_result first in the next message"
            if not blocks or "thinking" in blocks[-1]["type"]:
                yield "a message cannot be empty or end in thinking"
            waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
            for block in blocks:
                if block["type"] == "text" and not block["text"].strip():
                    yield "text content blocks must be non-empty"
                if block["type"] == "tool_use":
                    if not re.fullmatch(r"[\w-]+", block["id"]) or block["id"] in used:
                        yield "tool_use ids must be plain and unique"
                    if not isinstance(block["input"], dict):
                        yield "input must be an object"
                    used.add(block["id"])
                if block["type"] == "thinking":
                    text, _, prefix = block["signature"].partition(".")
                    if text != _digest(block["thinking"]):
                        yield "Invalid `signature` in `thinking` block"
                    if prefix != _prefix(body, position) and "block_binding" not in thinking:
                        yield "The block is bound to a different conversation"

    def _events(self, body, blocks):
        usage = {"input_tokens": 10, "output_tokens": 1, "cache_read_input_tokens": 200}
        yield event("message_start", message={"usage": usage | {"cache_creation_input_tokens": 30}})
        yield event("ping")
        for index, block in enumerate(blocks):
            start, deltas = block, []
            if block["type"] == "text":
                start = block | {"text": ""}
                deltas = [("text_delta", "text", part) for part in _halves(block["text"])]
            elif block["type"] == "thinking":
                start = block | {"thinking": "", "signature": ""}
                deltas = [("thinking_delta", "thinking", p) for p in _halves(block["thinking"])]
                signature = f"{_digest(block['thinking'])}.{_prefix(body, len(body['messages']))}"
                deltas.append(("signature_delta", "signature", signature))
            elif block["type"] == "tool_use":
                start = block | {"input": {}}
                deltas = [("input_json_delta", "partial_json", p) for p in _halves(block["input"])]
            yield event("content_block_start", index=index, content_block=start)
            for kind, key, part in deltas:
                yield event("content_block_delta", index=index, delta={"type": kind, key: part})
            yield event("content_block_stop", index=index)
        reason = "tool_use" if any(b["type"] == "tool_use" for b in blocks) else "end_turn"
        usage = {"input_tokens": None, "output_tokens": 7}
        yield event("message_delta", delta={"stop_reason": reason}, usage=usage)
        yield event("message_stop")


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _digest(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def _prefix(body, length):
    return _digest([body.get("system"), body.get("tools"), body["messages"][:length]])
