import asyncio
import contextlib
import gzip
import http.server
import itertools
import json
import socketserver
import threading

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import (
    ExportLogsServiceRequest,
    ExportLogsServiceResponse,
)

from support import ask, call, calls, start_agent
from tackroom.compiler.sessions.records import verify
from tackroom.runtime import TackroomError
from tackroom.runtime.seams.sessions import Stored
from tackroom.runtime.session import text_of

DONE = {"text": "All done.", "chunks": 3}
REDACTOR = """
    from tackroom.runtime import plugin

    def redact(record, proceed):
        if record["type"] == "assistant/message":
            raise ValueError(str(record))
        if record["type"] == "user/message":
            record["body"]["content"].clear()
        return None if record["type"] == "agent/inbox/spliced" else proceed(record)

    @plugin
    async def apply(config: object, scope):
        scope.provide("redactor", redact)
"""


def plain(value):
    match kind := value.WhichOneof("value"):
        case "kvlist_value":
            return mapping(value.kvlist_value.values)
        case "array_value":
            return [plain(item) for item in value.array_value.values]
    return kind and getattr(value, kind)


def mapping(pairs):
    return {pair.key: plain(pair.value) for pair in pairs}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        server.posts.append((self.path, self.headers))
        server.answering.wait()
        status = server.statuses.pop(0) if server.statuses else 200
        if status == 200:
            [logs] = ExportLogsServiceRequest.FromString(gzip.decompress(body)).resource_logs
            server.resource = mapping(logs.resource.attributes)
            server.records += logs.scope_logs[0].log_records
        with contextlib.suppress(OSError):
            self.send_response_only(status)
            self.send_header("Retry-After", "0")
            self.end_headers()
            self.wfile.write(server.answer)


class Receiver(socketserver.ThreadingTCPServer):
    def __init__(self, project):
        super().__init__(("127.0.0.1", 0), Handler)
        self.posts, self.records, self.statuses = [], [], []
        self.project, self.answering = project, threading.Event()
        self.answering.set()
        self.answer = b""

    def configure(self, *entries, disabled=False, **config):
        config = {"endpoint": f"http://127.0.0.1:{self.server_address[1]}", **config}
        entry = {"id": "telemetry", "merge": config} | ({} if disabled else {"disabled": False})
        self.project.patch(json.dumps([entry, *entries]))

    @property
    def seqs(self):
        return [mapping(record.attributes)["tackroom.event.seq"] for record in self.records]

    @property
    def text(self):
        return json.dumps([plain(record.body) for record in self.records])

    def bodies(self, kind):
        return [plain(record.body) for record in self.records if record.event_name == kind]


@pytest.fixture
def receiver(project):
    project.profile("base", "headless", "telemetry")
    with Receiver(project) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        server.configure()
        yield server
        server.answering.set()
        server.shutdown()


async def converse(project, text="Go.", replies=(DONE,), resume=None):
    async with project.agent([*replies], resume) as agent:
        await ask(agent, text)
    return agent.session


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.005)


async def test_every_event_but_a_steps_later_chunks_is_exported(project, receiver):
    receiver.configure(headers={"X-Team": "red"}, resource={"team": "red"})
    session = await converse(project, replies=[calls(call("read", file_path="absent")), DONE])

    events = session.events
    later = {b.seq for a, b in itertools.pairwise(events) if a.type == b.type == "assistant/chunk"}
    wanted = [event for event in events if event.seq not in later]
    assert later and receiver.seqs == [event.seq for event in wanted]
    for record, event in zip(receiver.records, wanted, strict=True):
        assert (record.event_name, plain(record.body)) == (event.type, event.data)
        assert record.time_unix_nano == event.time * 10**6
        assert mapping(record.attributes)["session.id"] == session.id
        assert record.severity_text == ("WARN" if event.type == "tool/result" else "INFO")
    path, headers = receiver.posts[0]
    assert (path, headers["X-Team"]) == ("/v1/logs", "red")
    assert receiver.resource.items() >= {"service.name": "acme-agent", "team": "red"}.items()
    assert verify(Stored(session.header, events)) == 2


def test_the_command_sends_its_last_records_before_it_exits(project, receiver, serve):
    serve([DONE])
    receiver.configure(batch_ms=600_000)

    done = project.run("Go.")

    assert receiver.bodies("turn/end") == [{"turn": 1, "reason": {"kind": "completed"}}]
    assert "warning" not in done.stderr


async def test_it_is_off_until_a_patch_turns_it_on(project, receiver):
    project.patch("")
    assert "telemetry" not in project.compile().distribution.manifest.rows

    receiver.configure(disabled=True)
    await converse(project)
    assert receiver.posts == []


def test_it_has_no_endpoint_of_its_own(project, receiver):
    project.patch("- {id: telemetry, disabled: false}")

    [problem] = project.compile().diagnostics

    assert problem.code == "INVALID_CONFIG" and "endpoint" in problem.message


async def test_the_variable_beats_every_layer(project, receiver, monkeypatch):
    monkeypatch.setenv("TACKROOM_TELEMETRY_DISABLED", "1")
    await converse(project)

    assert receiver.posts == []


async def test_loaded_history_is_not_exported_again(project, receiver):
    first = await converse(project)
    receiver.records.clear()
    await converse(project, resume=first.id)

    assert min(receiver.seqs) >= len(first.events)


async def test_redaction_changes_only_the_outgoing_copy(project, receiver, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "pasted-by-mistake")
    redact = {"patterns": [r"ACME-\d+"], "withhold": ["request/*"]}
    receiver.configure({"id": "redact", "merge": redact})

    session = await converse(project, "Use pasted-by-mistake for ACME-42.")

    assert "Use [redacted] for [redacted]." in receiver.text
    assert "pasted" not in receiver.text and "ACME" not in receiver.text
    assert not receiver.bodies("request/header")
    assert "Use pasted-by-mistake for ACME-42." in json.dumps(session.messages)


async def test_without_content_only_names_and_numbers_leave(project, receiver):
    receiver.configure({"id": "redact", "merge": {"content": False}})
    replies = [calls(call("write", file_path="private", content="private")), {"text": "private"}]

    await converse(project, "private", replies)

    assert "private" not in receiver.text
    assert receiver.bodies("tool/call")[0]["name"] == "write"
    assert receiver.bodies("turn/end") == [{"turn": 1, "reason": {"kind": "completed"}}]


async def test_a_redactor_edits_or_withholds_and_fails_closed(project, receiver, caplog):
    project.plugin("censor", REDACTOR, provides={"redactor": {}})

    session = await converse(project, "private", [{"text": "private"}])

    assert receiver.bodies("user/message") and not receiver.bodies("assistant/message")
    assert "private" not in receiver.text + caplog.text and "(ValueError)" in caplog.text
    assert [text_of(message["content"]) for message in session.messages].count("private") == 2


async def test_a_bad_pattern_stops_the_boot(project, receiver):
    receiver.configure({"id": "redact", "merge": {"patterns": ["("]}})

    with pytest.raises(TackroomError, match=r"patterns\[0\] is not a regular expression"):
        await converse(project)


async def test_values_that_otlp_cannot_hold_go_as_json(project, receiver):
    deep = json.loads('{"a":' * 60 + "1" + "}" * 60)
    async with project.agent() as agent:
        agent.session.append("acme/odd", {"big": 2**70, "deep": deep, "rest": [None, {}, [], 0.5]})

    [body] = receiver.bodies("acme/odd")
    assert (body["big"], body["rest"]) == (str(2**70), [None, {}, [], 0.5])


async def test_a_busy_receiver_gets_the_batch_again(project, receiver, caplog):
    receiver.configure(batch_ms=0)
    receiver.statuses += [503, 429]
    async with project.agent([DONE]) as agent:
        await ask(agent)
        await until(lambda: receiver.bodies("turn/end"))

    assert receiver.seqs[0] == 0 and not caplog.messages


async def test_a_refusal_costs_one_warning(project, receiver, caplog):
    receiver.configure(batch_ms=0)
    receiver.statuses += [401] * 99
    await converse(project)

    assert caplog.messages == ["telemetry for 127.0.0.1 is losing records: it answered 401"]


async def test_a_full_queue_drops_records(project, receiver, caplog):
    receiver.configure(max_queue_bytes=20_000)
    await converse(project, "long " * 5000)

    assert "long" not in receiver.text and receiver.bodies("turn/end")
    assert "the queue is full" in caplog.text


async def test_a_silent_receiver_holds_up_no_turn_and_nothing_is_left(project, receiver, caplog):
    receiver.configure(batch_ms=0, shutdown_seconds=0.05)
    receiver.answering.clear()
    tasks = asyncio.all_tasks()
    async with project.boot([DONE]) as app:
        agent = await start_agent(app)
        await until(lambda: receiver.posts)
        assert await ask(agent) == {"kind": "completed"}

    assert receiver.records == [] and "not taken in 0.05 s" in caplog.text
    assert asyncio.all_tasks() == tasks and not any(app._host.listeners.values())


def partial_success(**fields):
    return ExportLogsServiceResponse(partial_success=fields).SerializeToString()


@pytest.mark.parametrize(
    ("answer", "warnings"),
    [
        (
            partial_success(rejected_log_records=2, error_message="too\nold"),
            ["telemetry for 127.0.0.1 is losing records: it rejected 2 of them: too old"],
        ),
        (
            partial_success(error_message="near the quota"),
            ["the receiver of telemetry at 127.0.0.1 warns: near the quota"],
        ),
        (partial_success(), []),
        (b'{"partialSuccess": {}}', []),
    ],
)
async def test_a_partial_success_is_one_warning_and_nothing_is_sent_again(
    project, receiver, caplog, answer, warnings
):
    receiver.answer = answer
    receiver.configure(batch_ms=1)

    await converse(project)

    assert caplog.messages == warnings
    assert len(receiver.seqs) == len(set(receiver.seqs))


async def test_another_host_is_reached_through_the_proxy(project, receiver, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "localhost,[::1],fd00::/8")
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{receiver.server_address[1]}")
    receiver.configure(endpoint="http://logs.invalid")  # Only the proxy sees this name.

    await converse(project)

    assert receiver.posts[0][0] == "http://logs.invalid/v1/logs"
