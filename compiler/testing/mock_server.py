"""The server of `mock-llm`: scripted chat completions that refuse a malformed transcript.

Refused requests and requests without `tools` consume no reply. An exhausted script answers 400.
"""

import contextlib
import json
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self

from tackroom.runtime.seams.scripted import SIDE_REPLY, Reply, Script, split

Json = dict[str, Any]
REASONED = "_r"  # Call-id suffix, so the reasoning rule survives a server restart.


def transcript_error(messages: Sequence[Json]) -> str | None:
    """Say why a transcript must be refused, or return None."""
    pending: list[str] = []
    answered: list[str] = []
    for index, message in enumerate(messages):
        where = f"messages[{index}]"
        if message["role"] == "tool":
            call_id = message["tool_call_id"]
            if call_id not in pending:
                kind = "duplicate" if call_id in answered else "orphaned"
                return f"{where}: {kind} tool result {call_id}"
            if call_id != pending[0]:
                return f"{where}: tool result {call_id} is out of call order"
            answered.append(pending.pop(0))
            continue
        if pending:
            return f"{where}: tool call {pending[0]} has no result"
        pending, answered = [call["id"] for call in message.get("tool_calls") or ()], []
        if len(set(pending)) != len(pending):
            return f"{where}: duplicate tool call id"
        if any(i.endswith(REASONED) for i in pending) and not message.get("reasoning_content"):
            return f"{where}: reasoning_content must be passed back with tool calls"
    if pending:
        return f"tool call {pending[0]} has no result"
    return None if messages else "messages must not be empty"


def _deltas(reply: Reply, number: int, depth: int) -> Iterator[Json]:
    yield from ({"reasoning_content": part} for part in split(reply.reasoning, 2))
    yield from ({"content": part} for part in split(reply.text, reply.chunks))
    for index, (name, arguments) in enumerate(reply.calls(number)):
        call_id = f"call_{depth}_{number}_{index}{REASONED if reply.reasoning else ''}"
        head = {"type": "function", "function": {"name": name, "arguments": ""}}
        yield {"tool_calls": [{"index": index, "id": call_id, **head}]}
        for part in split(arguments, 3):
            yield {"tool_calls": [{"index": index, "function": {"arguments": part}}]}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "MockServer"

    def log_message(self, format: str, *args: Any) -> None:
        """Stay quiet: `MockServer.record` keeps the log."""

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_POST(self) -> None:
        arrival = time.time()
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        entry: Json = {"arrival": arrival, "received": time.time(), "size": len(raw), "n": None}
        try:
            last = self._answer(raw, entry)
        except ConnectionError:
            entry["verdict"], last, self.close_connection = "disconnected", b"", True
        # Recorded before the last bytes leave: a client that has its answer can read the log.
        self.server.record(entry)
        self.wfile.write(last)

    def _answer(self, raw: bytes, entry: Json) -> bytes:
        scheme, _, key = self.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not key.strip():
            return self._refuse(entry, 401, "missing bearer key")
        if not self.path.endswith("/chat/completions"):
            return self._refuse(entry, 404, f"no route {self.path}")
        try:
            body = json.loads(raw)
            if self.server.keep_bodies:
                entry["body"] = body
            error = transcript_error(body["messages"])
        except (ValueError, KeyError, TypeError, AttributeError) as exc:
            error = f"malformed request: {exc!r}"
        if error or body.get("stream") is not True:
            return self._refuse(entry, 400, error or "only stream: true is supported")
        reply: Reply | None = Reply(text=SIDE_REPLY)
        if body.get("tools"):
            entry["n"], reply = self.server.take()
        if reply is None:
            return self._refuse(entry, 400, "script exhausted")
        if reply.status != 200:
            return self._refuse(entry, reply.status, "scripted error", reply.retry_after)
        entry.update(status=200, verdict=reply.fault or "ok")
        return self._stream(reply, body, entry["n"] or 0, len(raw) // 4)

    def _refuse(self, entry: Json, status: int, why: str, retry_after: int | None = None) -> bytes:
        entry.update(status=status, verdict=why)
        kind = "server_error" if status >= 500 else "invalid_request_error"
        payload = json.dumps({"error": {"message": why, "type": kind}}).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(payload)))
        if retry_after is not None:
            self.send_header("Retry-After", str(retry_after))
        self.end_headers()
        return payload

    def _send(self, data: bytes, *, tear: bool = False) -> None:
        """Write an HTTP chunk; `tear` makes it two, parted inside a multi-byte character."""
        cut = next((i + 1 for i, byte in enumerate(data) if byte >= 0xC0), 0) if tear else 0
        for part in filter(None, (data[:cut], data[cut:])):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(part), part))

    def _stream(self, reply: Reply, body: Json, number: int, prompt: int) -> bytes:
        base = {
            "id": f"r{number}",
            "object": "chat.completion.chunk",
            "created": int(time.time()),
            "model": body.get("model"),
        }

        def event(**fields: Any) -> bytes:
            return b"data: %b\n\n" % json.dumps(base | fields, ensure_ascii=False).encode()

        def choice(delta: Json, finish: str | None = None) -> bytes:
            return event(choices=[{"index": 0, "delta": delta, "finish_reason": finish}])

        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream; charset=utf-8")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self._send(b": keep-alive\n\n" + choice({"role": "assistant", "content": ""}))
        reply = Reply() if reply.fault == "empty" else reply
        deltas = list(_deltas(reply, number, len(body["messages"])))
        for delta in deltas[: (len(deltas) + 1) // 2] if reply.fault else deltas:
            data = choice(delta)
            self._send(data, tear=not data.isascii())
        if reply.fault == "stall":  # Silence until the client hangs up or the server closes.
            self.connection.settimeout(0.05)
            while not self.server.closing.is_set():
                with contextlib.suppress(TimeoutError):
                    if not self.connection.recv(1):
                        break
        if reply.fault in ("cut", "stall"):
            self.close_connection = True
            return b""
        if reply.fault == "bad_json":
            self._send(b'data: {"choices": [{"delta": \n\n')
        self._send(b": keep-alive\n\n" + choice({}, "tool_calls" if reply.tool_calls else "stop"))
        usage = {
            "prompt_tokens": prompt,
            "completion_tokens": len(deltas),
            "total_tokens": prompt + len(deltas),
            "prompt_cache_hit_tokens": prompt // 2,
            "prompt_cache_miss_tokens": prompt - prompt // 2,
        }
        tail = event(choices=[], usage=usage) + b"data: [DONE]\n\n"
        return b"%x\r\n%b\r\n0\r\n\r\n" % (len(tail), tail)


class MockServer(ThreadingHTTPServer):
    """The server; as a context manager it serves from a background thread."""

    request_queue_size = 128

    def __init__(
        self,
        script: Sequence[Mapping[str, Any]],
        *,
        port: int = 0,
        log: Path | None = None,
        keep_bodies: bool = False,
    ) -> None:
        self._script, self._lock = Script(script), threading.Lock()
        self.log, self.keep_bodies, self.closing = log, keep_bodies, threading.Event()
        self.records: list[Json] = []
        super().__init__(("127.0.0.1", port), _Handler)
        self.base_url = f"http://127.0.0.1:{self.server_port}/v1"

    @property
    def requests(self) -> list[object]:
        """The body of each request that was answered. Without `keep_bodies`, each is None."""
        return [record.get("body") for record in self.records]

    def take(self) -> tuple[int, Reply | None]:
        """Return the next request number (from 1) and its reply."""
        with self._lock:
            return self._script.take()

    def record(self, entry: Json) -> None:
        """Stamp a request's finish time and log it."""
        with self._lock:
            entry["finish"] = time.time()
            self.records.append(entry)
            if self.log:
                with self.log.open("a", encoding="utf-8") as out:
                    out.write(json.dumps(entry) + "\n")

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exc: object) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()
