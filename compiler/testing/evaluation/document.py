"""An evaluation as JSON, and the merging of such documents."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tackroom.runtime import JsonObject, TackroomError, Validator

from ...reading.text import nearby
from ...reports.text import some
from .results import Evaluation, Plan, Price, Shard, Slot, Tally, Target
from .statistics import Contrast
from .trials import Trial

_COUNT = {"type": "integer", "minimum": 0}
_TRIAL = Validator(
    {
        "required": list(Trial._fields),
        "properties": {
            "status": {"enum": ["passed", "failed", "error"]},
            "details": {"type": "array", "items": {"type": "string"}},
            "session": {"type": ["string", "null"]},
            "steps": _COUNT,
            "seconds": {"type": "number"},
            "usage": {
                "type": "object",
                "additionalProperties": {"type": "object", "additionalProperties": _COUNT},
            },
        },
    }
)
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


def to_json(evaluation: Evaluation) -> JsonObject:
    plan = evaluation.plan
    return {
        "targets": [_target_json(evaluation, target) for target in evaluation.targets],
        "comparisons": [
            {
                "target": plan.targets[target].name,
                "baseline": plan.targets[0].name,
                **_contrast_json(whole),
                "scenarios": [{"name": name, **_contrast_json(each[name])} for name in each],
            }
            for target, whole, each in evaluation.comparisons()
        ],
        "runs": plan.runs,
        "shard": list(plan.shard),
        "prices": {model: price._asdict() for model, price in evaluation.prices.items()},
    }


def _target_json(evaluation: Evaluation, target: int) -> JsonObject:
    scenarios = [
        {
            "name": name,
            "digest": digest,
            **_tally_json(evaluation.tally(target, name)),
            "results": [
                {"run": slot.run, **trial._asdict()} for slot, trial in evaluation.of(target, name)
            ],
        }
        for name, digest in evaluation.plan.scenarios.items()
    ]
    name, digest = evaluation.plan.targets[target]
    tally = _tally_json(evaluation.tally(target))
    return {"target": name, "digest": digest, **tally, "scenarios": scenarios}


def _tally_json(tally: Tally) -> JsonObject:
    return {
        "trials": tally.trials,
        "passed": tally.passed,
        "failed": tally.failed,
        "errors": tally.errors,
        "rate": tally.score.rate if tally.score else None,
        "interval": tally.score.interval if tally.score else None,
        "steps": tally.steps,
        "tokens": tally.tokens,
        "seconds": round(tally.seconds, 3),
        "cost": tally.cost,
    }


def _contrast_json(contrast: Contrast) -> JsonObject:
    return {**contrast._asdict(), "verdict": contrast.verdict}


def trial_of(fields: Any) -> Trial:
    """Raises `ValueError` for JSON that is no trial."""
    if not isinstance(fields, dict) or _TRIAL.faults(fields):
        raise ValueError("this is not a trial")
    return Trial(*(fields[key] for key in Trial._fields))


def merge(paths: Sequence[Path]) -> Evaluation:
    """Put the parts of one evaluation together. Every trial must be there, and only once."""
    parts = [_read(path) for path in paths]
    whole = parts[0].plan._replace(shard=Shard())
    trials: dict[Slot, Trial] = {}
    for path, part in zip(paths, parts, strict=True):
        if what := _unlike(whole, part.plan):
            message = f"{nearby(path)} has other {what} than {nearby(paths[0])}"
            hint = "run every shard on one revision, with the same arguments"
            raise TackroomError("INVALID_PARTS", message, hint)
        if not trials.keys().isdisjoint(part.trials):
            message = f"{nearby(path)} repeats trials of an earlier part"
            raise TackroomError("INVALID_PARTS", message, "give each shard once")
        trials |= part.trials
    if lacking := [slot for slot in whole.slots if slot not in trials]:
        given, total = {part.plan.shard for part in parts}, parts[0].plan.shard.of
        absent = [f"{n}/{total}" for n in range(1, total + 1) if Shard(n, total) not in given]
        message = f"the parts lack {len(lacking)} of {len(whole.slots)} trials"
        hint = f"add the shard {some(absent, 8)}" if absent else "run the shards again"
        raise TackroomError("INVALID_PARTS", message, hint)
    prices = {model: price for part in parts for model, price in part.prices.items()}
    return Evaluation(whole, trials, prices)


def _unlike(first: Plan, other: Plan) -> str | None:
    if [each.digest for each in first.targets] != [each.digest for each in other.targets]:
        return "targets"
    if first.scenarios != other.scenarios:
        return "scenarios"
    return "--runs" if first.runs != other.runs else None


def _read(path: Path) -> Evaluation:
    try:
        document = json.loads(path.read_bytes())
        targets = document["targets"]
        plan = Plan(
            [Target(str(each["target"]), str(each["digest"])) for each in targets],
            {str(each["name"]): each["digest"] for each in targets[0]["scenarios"]},
            int(document["runs"]),
            Shard(*map(int, document["shard"])),
        )
        trials = {
            Slot(index, scenario["name"], result["run"]): trial_of(result)
            for index, target in enumerate(targets)
            for scenario in target["scenarios"]
            for result in scenario["results"]
        }
        prices = {
            model: Price(*(float(price[key]) for key in Price._fields))
            for model, price in document["prices"].items()
        }
    except _MALFORMED:
        message = f"{nearby(path)} is not what `tackroom eval --json` writes"
        raise TackroomError("INVALID_PARTS", message, "run that shard again") from None
    return Evaluation(plan, trials, prices)
