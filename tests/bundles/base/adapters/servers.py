"""Loopback servers for the adapters: one that plays raw answers, and the base of strict ones."""

import contextlib
import hashlib
import json
import socket
import threading
from collections.abc import Iterable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tackroom.runtime.seams.scripted import Reply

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


def typed(model, kind, **fields):
    """An event that a class of a provider's SDK has checked and written."""
    return event(
        kind, **{k: v for k, v in model(type=kind, **fields).to_dict().items() if k != "type"}
    )


class Strict(Loopback):
    """Refuses what one provider does. An answer may also be a reply as `mock-llm` takes it."""

    events_before_a_fault = 3

    def __init__(self, replies=()):
        super().__init__()
        self.answers, self.base_url = list(replies), self.url

    @property
    def requests(self):
        return [seen.body for seen in self.seen]

    def refusal(self, seen):
        raise NotImplementedError

    def events(self, body, reply, number):
        raise NotImplementedError

    def answer(self, seen):
        given = self.refusal(seen) or super().answer(seen)
        if not isinstance(given, dict):
            return given
        reply = Reply() if given.get("fault") == "empty" else Reply(**given)
        if reply.status != 200:
            wait = {"Retry-After": str(reply.retry_after)}
            return refuse(reply.status, problem("api_error", "scripted error"), wait)
        events = list(self.events(seen.body, reply, self.seen.index(seen)))
        if not reply.fault:
            return Answer(events)
        ending = {"cut": HANG_UP, "stall": 600.0, "bad_json": b'data: {"type": \n\n'}[reply.fault]
        return Answer([*events[: self.events_before_a_fault], ending])


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def digest(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
