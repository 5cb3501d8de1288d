"""Every way in which a call fails has a stable code, and shows no secret."""

import base64
import json
import socket
import time
from email.utils import formatdate
from urllib.parse import quote

import pytest

from support import ask, logged, start_agent

from .conftest import KEY, KEYED
from .servers import DONE, HANG_UP, Answer, chat, data, delta, refuse
from .strict_openai import google_error

pytestmark = pytest.mark.anyio
OVERFLOW = "CONTEXT_WINDOW_EXCEEDED"
SOME = delta(content="Some")


def error(message, **fields):
    return {"error": {"message": message, **fields}}


async def failures(project, server, answers):
    """Play each answer to a session of its own, and give the failures."""
    found = []
    async with project.boot() as app:
        for answer in answers:
            server.answers[:] = [answer]
            agent = await start_agent(app)
            found.append((await ask(agent)).get("failure"))
            assert not logged(agent.session, "assistant/message")
            kinds = [c["chunk"]["type"] for c in logged(agent.session, "assistant/chunk")]
            assert kinds.index("finish") == len(kinds) - 1
    return found


REFUSALS = [
    (401, error("Bad key"), "AUTH"),
    (403, "<html>Forbidden</html>", "AUTH"),
    (402, error("Pay"), "QUOTA"),
    (429, error("See your plan", type="insufficient_quota"), "QUOTA"),
    (429, error("Stop", code="project_spend_limit_exceeded"), "QUOTA"),
    (400, error("Your credit balance is too low to access the API"), "QUOTA"),
    (429, error("Slow down, or see the billing page to raise your quota"), "RATE_LIMIT"),
    (400, error("This model's maximum context length is 131072 tokens."), OVERFLOW),
    (400, error("Too much", code="context_length_exceeded"), OVERFLOW),
    (400, error("Too much", code=400, type="exceed_context_size_error"), OVERFLOW),
    (500, error("Context size has been exceeded."), OVERFLOW),
    (400, error("prompt is too long: 210000 tokens > 200000 maximum"), OVERFLOW),
    (400, error("input length and `max_tokens` exceed context limit"), OVERFLOW),
    (400, error("Provider returned error", metadata={"raw": "prompt is too long"}), OVERFLOW),
    (400, error("However, the model's context length is only 8192 tokens."), OVERFLOW),
    (400, error("The input exceeds the maximum allowed input length of 9 tokens"), OVERFLOW),
    (400, error("prompt too long; exceeded max context length by 9 tokens"), OVERFLOW),
    (400, error("Your request exceeded model token limit: 9"), OVERFLOW),
    (400, error("'tools' : maximum number of items is 128"), "TOO_MANY_TOOLS"),
    (400, error("Invalid 'messages[2].tool_calls': array too long."), "INVALID_REQUEST"),
    (400, error("The prompt was filtered", code="content_filter"), "CONTENT_FILTER"),
    (400, {"object": "error", "message": "Bad field"}, "INVALID_REQUEST"),
    (413, "", "INVALID_REQUEST"),
    (422, [error("Bad field")], "INVALID_REQUEST"),
    (408, "", "TIMEOUT"),
    (503, error("Loading model"), "SERVER"),
    (529, "[" * 100_000, "SERVER"),
    (404, {"error": "model 'm' not found"}, "HTTP_404"),
    (307, "", "HTTP_307"),
]


async def test_refusals_are_classified_by_status_and_wording(project, server, use):
    use("deepseek", server)

    found = await failures(project, server, [refuse(status, body) for status, body, _ in REFUSALS])

    assert [(f["status"], f["code"]) for f in found] == [(s, code) for s, _, code in REFUSALS]
    assert all(0 < len(failure["message"]) < 1200 for failure in found)


STREAMS = [
    (chat(SOME, data(error("Gone", code=502))), "SERVER"),
    (chat(data(error("Slow down", code=429))), "RATE_LIMIT"),
    (chat(data({"error": "the runner stopped"})), "SERVER"),
    (chat(data({"object": "error", "message": "Bad", "code": 400})), "INVALID_REQUEST"),
    (chat(data({"choices": [error("maximum context length is 8")]})), OVERFLOW),
    (chat(SOME, delta("error")), "SERVER"),
    (chat(SOME, delta("content_filter")), "CONTENT_FILTER"),
    (chat(delta("insufficient_system_resource")), "INSUFFICIENT_SYSTEM_RESOURCE"),
    (chat(delta(content="", reasoning_content=None), delta("stop")), "EMPTY_RESPONSE"),
    (chat(b'data: {"choices": [\n\n'), "MALFORMED_RESPONSE"),
    (chat(data([1])), "MALFORMED_RESPONSE"),
    (chat(delta(content={"a": 1})), "MALFORMED_RESPONSE"),
    (chat(delta("content_filter: RECITATION")), "CONTENT_FILTER"),
    (Answer([SOME]), "STREAM_CLOSED"),
    (Answer([SOME, b"data: [DONE]"]), "STREAM_CLOSED"),
    (Answer([SOME, HANG_UP]), "STREAM_CLOSED"),
    (refuse(200, error("Insufficient Balance")), "QUOTA"),
    (refuse(200, "<html>Sign in</html>"), "MALFORMED_RESPONSE"),
]


async def test_a_fault_under_http_200_is_a_failure_and_no_empty_success(project, server, use):
    use("deepseek", server)

    found = await failures(project, server, [answer for answer, _ in STREAMS])

    assert [failure["code"] for failure in found] == [code for _, code in STREAMS]


async def test_retry_after_and_the_request_id_are_reported(project, server, use):
    use("deepseek", server)
    waits = ["1.5", formatdate(time.time() + 3600, usegmt=True), "0", "-3", "soon", "nan"]
    answers = [refuse(429, "", {"Retry-After": wait, "X-DS-Trace-Id": "t1"}) for wait in waits]

    seconds, date, *unusable = await failures(project, server, answers)

    assert (seconds["providerRetryAfterMs"], seconds["requestId"]) == (1500, "t1")
    assert 3_000_000 < date["providerRetryAfterMs"] <= 3_600_000
    assert not any("providerRetryAfterMs" in failure for failure in unusable)


async def test_a_429_that_names_a_delay_is_a_rate_limit_whatever_else_it_says(project, server, use):
    use("gemini", server)
    quota = "You exceeded your current quota, please check your plan and billing details."
    retry_info = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "36s"}
    answers = [
        google_error(429, quota, retry_info),
        google_error(429, f"{quota}\nPlease retry in 36.4297s.", retry_info),
        refuse(429, error(quota), {"Retry-After": "2"}),
        refuse(429, error(quota), {"Retry-After": "2", "Retry-After-Ms": "1200"}),
        chat(data(error("Please try again in 1m2.5s.", code="rate_limit_exceeded"))),
        refuse(429, error(f"{quota} Please retry after 6 seconds.")),
        google_error(429, quota),
    ]

    *limited, spent = await failures(project, server, answers)

    assert {failure["code"] for failure in limited} == {"RATE_LIMIT"} and spent["code"] == "QUOTA"
    waits = [failure["providerRetryAfterMs"] for failure in limited]
    assert waits == [36_000, 36_430, 2000, 1200, 62_500, 6000]


async def test_silence_times_out(project, server, use):
    use("deepseek", server, idle_seconds=0.1)

    [failure] = await failures(project, server, [chat(SOME, 60.0)])

    assert (failure["code"], failure["message"]) == (
        "TIMEOUT",
        f"{server.url} was silent for 0.1 s",
    )


async def test_comments_keep_a_slow_reply_alive(project, server, use):
    use("deepseek", server, idle_seconds=1)
    server.answers.append(chat(*[b": keep-alive\n\n", 0.05] * 24, SOME))

    async with project.agent() as agent:
        assert await ask(agent) == {"kind": "completed"}


async def test_a_refused_connection_names_the_server_without_its_login(project, server, use):
    with socket.socket() as held:  # Bound and not listening, so that the port is ours and refuses.
        held.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{held.getsockname()[1]}"
        use("ollama", server, base_url=f"http://ann:hunter2@{place}/v1")

        [failure] = await failures(project, server, [DONE])

    assert failure["code"] == "TRANSPORT" and f"http://{place} failed" in failure["message"]


@pytest.mark.parametrize("url", ["ann:hunter2@nowhere", "http://ann:hunter2@[", "http://:hunter2"])
async def test_a_malformed_base_url_is_named_but_not_shown(project, server, use, url, monkeypatch):
    project.patch("- {id: model, merge: {provider: ollama}}")
    monkeypatch.setenv("OLLAMA_BASE_URL", url)

    [failure] = await failures(project, server, [DONE])

    assert failure["code"] == "INVALID_CONFIG"
    assert "base_url of row 'ollama'" in failure["message"] and "hunter2" not in failure["message"]


@pytest.mark.parametrize("provider", KEYED)
async def test_a_missing_key_says_which_variable_to_set(project, server, use, provider):
    use(provider, server, key=None)

    [failure] = await failures(project, server, [DONE])

    assert failure["code"] == "MISSING_CREDENTIAL" and not server.seen
    assert f"set the environment variable {provider.upper()}_API_KEY" in failure["message"]


async def test_a_key_unfit_for_a_header_is_refused_without_being_shown(project, server, use):
    use("deepseek", server, key="sk-first\nsecond")

    [failure] = await failures(project, server, [DONE])

    assert failure["code"] == "INVALID_CREDENTIAL" and not server.seen
    assert "DEEPSEEK_API_KEY" in failure["message"] and "sk-first" not in failure["message"]


async def test_an_echoed_key_never_reaches_the_failure(project, server, use):
    use("deepseek", server, key=f" {KEY}\n")
    answers = [
        refuse(401, error(f"Bad key {KEY}"), {"X-Request-Id": KEY}),
        refuse(500, f"{'x' * 985} {KEY}"),
        refuse(500, f"<p>{quote(KEY, safe='')}</p>"),
        chat(b'data: {"key": "%b"\n\n' % KEY.replace("/", "\\/").encode()),
        chat(data(error(KEY))),
        chat(SOME, delta(KEY)),
    ]

    found = await failures(project, server, answers)

    assert server.seen[0].headers["authorization"] == f"Bearer {KEY}"
    assert all("***" in failure["message"] for failure in found)
    assert "0123" not in json.dumps(found) and "DEEPSEEK_API_KEY" in found[0]["message"]


async def test_credentials_in_the_url_are_used_and_never_shown(project, server, use, monkeypatch):
    project.patch("- {id: model, merge: {provider: ollama}}\n- {id: retry, disabled: true}")
    url = server.url.replace("//", "//ann:p%40ssword@") + "/v1/?token=t0ps3cret"
    monkeypatch.setenv("OLLAMA_BASE_URL", url)
    basic = base64.b64encode(b"ann:p@ssword").decode()

    [failure] = await failures(project, server, [refuse(400, f"Cannot: {url} p@ssword {basic}")])

    assert server.seen[0].path == "/v1/chat/completions?token=t0ps3cret"
    assert server.seen[0].headers["authorization"] == f"Basic {basic}"
    assert failure["message"] == f"Cannot: {server.url.replace('//', '//***:***@')}/v1/?*** *** ***"
