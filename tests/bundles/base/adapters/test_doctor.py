"""`tackroom doctor --live`, against each provider's strict server."""

import json
import re

import pytest

from support import call, calls

from .conftest import KEY
from .servers import problem, refuse

READ = {"reasoning": "Read it.", **calls(call("read_note"))}


def repeating(host):
    """Make a server's second reply repeat the number that it was sent."""
    events = host.events

    def echo(body, reply, number):
        found = re.search(r"The number is (\d+)", json.dumps(body))
        return events(body, reply._replace(text=found[1]) if found else reply, number)

    host.events = echo
    host.answers += [READ, {}]


def checks(project, status):
    found = project.json("doctor", "--live", status=status)["checks"]
    steps = [check for check in found if check["name"].startswith("tool ")]
    return [(check["name"], check["code"] or check["status"]) for check in steps]


@pytest.mark.parametrize(
    ("provider", "host", "config"),
    [
        ("openai", "gpt", {"api": "responses"}),
        ("gemini", "gemini", {}),
        ("anthropic", "claude", {}),
    ],
)
def test_a_round_trip_passes_and_stores_nothing(project, use, request, provider, host, config):
    host = request.getfixturevalue(host)
    use(provider, host, **config)
    repeating(host)

    assert checks(project, 0) == [("tool call", "passed"), ("tool result", "passed")]
    assert len(host.seen) == 2 and len(json.dumps(host.seen[1].body)) < 2000
    assert not list(project.home.rglob("*session*"))


@pytest.mark.parametrize(
    ("answers", "status", "found"),
    [
        ([{"text": "I cannot."}], 1, [("tool call", "NO_TOOL_CALL")]),
        ([READ, {"status": 400}], 1, [("tool call", "passed"), ("tool result", "INVALID_REQUEST")]),
        ([READ, {"text": "Hm?"}], 0, [("tool call", "passed"), ("tool result", "RESULT_IGNORED")]),
    ],
)
def test_it_says_which_step_went_wrong(project, use, gpt, answers, status, found):
    use("openai", gpt)
    gpt.answers += answers

    assert checks(project, status) == found


def test_a_refusal_is_shown_with_a_remedy_and_without_the_key(project, use, claude):
    use("anthropic", claude)
    said = problem("not_found_error", f"No model m for {KEY}\x1b[2J")
    claude.answers.append(refuse(404, said, {"request-id": "req_1"}))

    shown = project.cli("doctor", "--live", status=1).stdout

    assert "failed  tool call: HTTP_404: No model m for ***" in shown and "\x1b" not in shown
    assert "(HTTP 404, request req_1)" in shown and "hint: check model.config.model" in shown


def test_a_scripted_model_is_not_blamed_for_its_script(project):
    last = project.json("doctor", "--live", "-p", "demo")["checks"][-1]

    assert (last["status"], last["code"]) == ("warning", "SCRIPTED_MODEL")


def test_without_live_nothing_is_sent(project, use, gpt):
    use("openai", gpt)

    assert "add --live" in project.cli("doctor").stderr and not gpt.seen
