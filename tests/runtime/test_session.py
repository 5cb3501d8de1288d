import pytest

from tackroom.runtime import TackroomError
from tackroom.runtime.session import Event, Session, close_turn, text_of, user_message

HEADER = {"version": 1, "id": "s", "createdAt": 0, "manifestDigest": "d", "delegationDepth": 0}
STEP = {"turn": 1, "step": 1}


def reply(*ids):
    calls = [{"type": "tool-call", "id": i, "name": "t", "arguments": "{}"} for i in ids]
    return {
        **STEP,
        "message": {"id": "m", "role": "assistant", "content": calls, "source": {"kind": "model"}},
    }


def called(call_id):
    return {**STEP, "callId": call_id, "name": "t", "arguments": "{}"}


def result(call_id):
    block = {"type": "tool-result", "toolCallId": call_id, "content": []}
    return {
        **STEP,
        "message": {"id": "r", "role": "user", "content": [block], "source": {"kind": "tool"}},
    }


@pytest.fixture
def session():
    """In a step, with the calls a and b unanswered, and only a started."""
    session = Session(HEADER)
    session.append("turn/start", {"turn": 1})
    session.append("step/start", STEP)
    session.append("user/message", user_message("one"), surface_op="append")
    session.append(
        "request/header",
        {"header": {"config": {"provider": "p", "model": "m"}}, "reason": "initial"},
    )
    session.append("assistant/message", reply("a", "b"), surface_op="append", sources=[])
    session.append("tool/call", called("a"))
    return session


@pytest.mark.parametrize(
    ("kind", "data", "more"),
    [
        ("turn/start", {"turn": 2}, {}),
        ("turn/end", {"turn": 1, "reason": {}}, {}),
        ("step/end", STEP, {}),
        ("assistant/chunk", {"turn": 1, "step": 2, "chunk": {}}, {}),
        ("tool/call", called("a"), {}),
        ("tool/call", called("z"), {}),
        ("tool/result", result("b"), {"surface_op": "append"}),
        ("tool/result", result("a"), {}),
        ("tool/result", result("a"), {"surface_op": "append", "sources": [5, 5]}),
        ("tool/result", result("a"), {"surface_op": "append", "sources": [6]}),
        ("tool/result", result("a"), {"surface_op": "append", "sources": []}),
        ("user/message", user_message("between"), {"surface_op": "append"}),
        (
            "user/message",
            user_message("x"),
            {"surface_op": {"op": "replace", "start": 2, "end": 4}, "sources": [2, 4]},
        ),
        ("approval/decided", {"id": "q", "outcome": "rejected"}, {}),
        ("sandbox/mode", {}, {}),
        ("sandbox/mode", {"mode": "x"}, {"surface_op": "append"}),
        ("acme/own", {"n": float("nan")}, {}),
        ("acme/own", {1: "key"}, {}),
        ("acme/own", {"n": object()}, {}),
    ],
)
def test_a_refused_append_changes_nothing(session, kind, data, more):
    before = list(session.events), session.request_digest(), dict(session.unanswered)
    with pytest.raises(TackroomError) as caught:
        session.append(kind, data, **more)
    assert caught.value.code == "INVALID_EVENT"
    assert (list(session.events), session.request_digest(), dict(session.unanswered)) == before


def test_data_is_copied_frozen_and_free_of_lone_surrogates(session):
    data = {"list": ["cut \ud83d"]}
    event = session.append("acme/own", data)
    data["list"].append("later")
    assert event.data == {"list": ["cut \ufffd"]}
    with pytest.raises(TypeError):
        event.data["list"].append(1)


def test_a_plugins_own_event_opens_without_it_but_an_unknown_format_does_not(session):
    session.append("acme/own", {})
    stored = [Event.from_json(event.to_json()) for event in session.events]
    assert Session(HEADER, stored).events == session.events
    for header, events, code in [
        ({**HEADER, "version": 2}, [], "UNSUPPORTED_FORMAT"),
        (HEADER, [*stored[:-1], stored[-1]._replace(ignorable=False)], "UNSUPPORTED_FORMAT"),
        (HEADER, stored[1:], "SESSION_CORRUPT"),
    ]:
        with pytest.raises(TackroomError) as caught:
            Session(header, events)
        assert caught.value.code == code


def test_crash_repair_answers_every_call_and_is_deterministic(session):
    twin = Session(HEADER, session.events)
    for log in (session, twin, twin):
        close_turn(log)
    assert session.events == twin.events
    codes = [e.data["error"]["code"] for e in session.events if e.type == "tool/result"]
    assert codes == ["TOOL_OUTCOME_UNKNOWN", "TOOL_NOT_STARTED"]
    assert session.events[-1].data["reason"] == {"kind": "interrupted"}


def test_spans_go_by_position_and_the_incremental_fold_equals_a_fresh_one(session):
    close_turn(session)
    last = session.append("user/message", user_message("two"), surface_op="append").seq
    session.append("user/message", user_message("three"), surface_op="append")
    session.request_digest()

    def replace(text, start, end):
        hidden = session.surface[session.surface.index(start) : session.surface.index(end) + 1]
        op = {"op": "replace", "start": start, "end": end}
        return session.append("user/message", user_message(text), surface_op=op, sources=hidden).seq

    with pytest.raises(TackroomError, match="may not part"):
        replace("half a round", 2, 4)
    first = replace("summary", 2, 7)
    assert first > last
    replace("shorter", first, last)
    assert [text_of(m["content"]) for m in session.request().messages] == ["shorter", "three"]
    assert session.request_digest() == Session(HEADER, session.events).request_digest()


def test_an_assistant_message_without_blocks_is_not_sent(session):
    quiet = Session(HEADER, session.events[:4])
    quiet.append("assistant/message", reply(), surface_op="append", sources=[])
    assert [message["role"] for message in quiet.request().messages] == ["user"]
