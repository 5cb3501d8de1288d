"""One trial: one scenario, once, against the real model of one target."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from tackroom.runtime import Distribution, TackroomError
from tackroom.runtime.kit.usage import total_usage
from tackroom.runtime.session import Event

from ...project import Project
from ...sessions.entering import call
from ..playing import Play, play
from ..scenarios import Scenario

# The provider could not be reached or would not serve, which says nothing of the agent.
_OUTAGES = (
    "AUTH",
    "INSUFFICIENT_SYSTEM_RESOURCE",
    "INVALID_CREDENTIAL",
    "MALFORMED_RESPONSE",
    "MISSING_CREDENTIAL",
    "QUOTA",
    "RATE_LIMIT",
    "SERVER",
    "STREAM_CLOSED",
    "TIMEOUT",
    "TRANSPORT",
)


class Trial(NamedTuple):
    """An `error` is neither a pass nor a failure. One without a `session` did not get to its end.

    The first of `details` is the reason. `usage` has the tokens of each model.
    """

    status: Literal["passed", "failed", "error"]
    details: Sequence[str] = ()
    session: str | None = None
    steps: int = 0
    seconds: float = 0.0
    usage: Mapping[str, Mapping[str, int]] = {}


async def run_trial(
    project: Project, distribution: Distribution, scenario: Scenario, seconds: float
) -> Trial:
    """Its session goes to the distribution's own store, with the project's home."""
    try:
        return await call(project, judge, distribution, scenario, project.options.home, seconds)
    except TackroomError as error:
        return Trial("error", [f"{error.code}: {error}"])


async def judge(
    distribution: Distribution, scenario: Scenario, home: Path, seconds: float
) -> Trial:
    played = await play(distribution, scenario, home=home, seconds=seconds)
    details = [*_endings(played), *played.warnings, *played.unmet]
    outages = [*filter(None, map(_outage, played.logs))] if details else []
    steps = sum(event.type == "step/start" for log in played.logs for event in log)
    return Trial(
        "error" if outages else "failed" if details else "passed",
        list(dict.fromkeys([*outages, *details])),
        played.session.id,
        steps,
        round(played.seconds, 3),
        _usage_by_model(played.logs),
    )


def _endings(played: Play) -> list[str]:
    if played.failure:
        return [f"{played.failure['code']}: {played.failure['message']}"]
    ending = played.session.latest("turn/end")
    if ending and ending.data["reason"]["kind"] in ("aborted", "blocked"):
        return [f"the turn was {ending.data['reason']['kind']}"]
    return []


def _outage(log: Sequence[Event]) -> str | None:
    """What ended a session's last request, or had it waiting for a retry when the time ran out."""
    for event in reversed(log):
        if event.type == "assistant/message":
            break
        ending = event.data["reason"] if event.type == "turn/end" else event.data
        failure = ending.get("failure") if event.type in ("turn/end", "llm/retry") else None
        if failure and failure["code"] != "TIME_LIMIT":
            is_outage = failure["code"] in _OUTAGES
            return f"{failure['code']}: {failure['message']}" if is_outage else None
    return None


def _usage_by_model(logs: Iterable[Sequence[Event]]) -> dict[str, dict[str, int]]:
    totals: dict[str, Counter[str]] = {}
    for log in logs:
        model = ""
        for event in log:
            if event.type == "request/header":
                model = event.data["header"]["config"]["model"]
            elif usage := total_usage([event]):
                totals.setdefault(model, Counter()).update(usage)
    return {model: dict(tokens) for model, tokens in totals.items()}
