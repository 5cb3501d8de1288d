"""`tackroom test`: compares a profile's lock and its scenarios with their snapshots."""

import difflib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from tackroom.runtime import Distribution, TackroomError
from tackroom.runtime.kit.text import decode

from ..locking.document import policy_json
from ..locking.replay import outcome_of
from ..model.lock import Lock
from ..passes.rows import changing_layers
from ..project import Project
from ..reports.text import some, spell
from ..sessions.entering import call
from ..sources.files import write_atomically
from .recording import Recording, record
from .scenarios import Scenario, choose, read_scenarios

_MANIFEST = "_manifest"


class Judgement(NamedTuple):
    name: str
    status: Literal["passed", "failed", "updated", "written"]
    details: Sequence[str] = ()


async def run_scenarios(project: Project, names: Sequence[str], *, update: bool) -> list[Judgement]:
    """Run the scenarios with these names, or all. With `update`, accept what happens."""
    root = project.folder()
    project.require_admitted()
    compiled = project.reopened(use_home=False).compile()
    # As in a locked run, the packages and the tools are those that the lock has.
    distribution, scenarios = compiled.distribution.situated(is_locked=True), read_scenarios(root)
    chosen = {each.name: each for each in choose(scenarios, names) if each.replies is not None}
    if unscripted := [name for name in names or scenarios if name not in chosen]:
        message = f"only `tackroom eval` runs what has no `replies`: {some(unscripted, 5)}"
        if names and not chosen:
            raise TackroomError("NO_SCRIPT", message, "give it `replies`, or run `tackroom eval`")
        project.options.listener.note(message)
    recordings = {_MANIFEST: Recording(lock_snapshot(compiled.lock))}
    recordings |= await call(project, record_all, distribution, chosen)
    folder = root / "tests" / "__snapshots__"
    for path in sorted(folder.glob("*.txt")):
        if not names and path.stem not in recordings:
            project.options.listener.note(f"{path.name} belongs to no scenario, and can be deleted")
    return [_judge(folder / f"{name}.txt", made, update) for name, made in recordings.items()]


async def record_all(
    distribution: Distribution, scenarios: Mapping[str, Scenario]
) -> dict[str, Recording]:
    return {name: await record(distribution, scenario) for name, scenario in scenarios.items()}


def lock_snapshot(lock: Lock) -> str:
    """The lock for review: every row with its origins, and no digest of code."""
    outcome = outcome_of(lock)
    lines = [f"name: {lock.name} {lock.version}", "bundles:"]
    for bundle in lock.bundles.values():
        source = "tackroom" if bundle.source.is_shipped else bundle.source.describe()
        lines.append(f"  {bundle.name} {bundle.version} from {source}")
    for kind, rules in policy_json(lock.policy).items():
        if rules:
            lines.append(f"policy {kind}: {spell(rules)}")
    for locked in lock.rows:
        row, facts = outcome.rows[locked.id], [locked.plugin or "group"]
        if locked.disabled and row.fields.get("standby") and not changing_layers(row):
            continue  # A bundle may gain such a row without changing the profile.
        if locked.parent:
            facts.append(f"in {locked.parent}")
        if locked.disabled:
            facts.append("disabled")
        if access := lock.plugin(locked.plugin).access:
            facts.append(f"access {', '.join(access)}")
        lines.append(f"row {row.id}: {'; '.join(facts)}  # {row.introduced.layer}")
        for key, value in row.config.items():
            lines.append(f"  {key}: {spell(value)}  # {row.config.at[key].layer}")
        lines += [f"  needs {key} from {spell(names)}" for key, names in locked.bindings.items()]
    return "\n".join([*lines, f"boot order: {spell(list(lock.boot_order))}", ""])


def _judge(path: Path, recording: Recording, update: bool) -> Judgement:
    name = path.stem
    if recording.faults:
        hint = "if an error is intended, list its code under `errors`"
        return Judgement(name, "failed", [*recording.faults, *recording.unmet, hint])
    if recording.unmet:
        hint = "`--update` does not accept this: change the profile, or the scenario"
        return Judgement(name, "failed", [*recording.unmet, hint])
    stored = None
    if path.is_file():
        stored = decode(path.read_bytes(), "replace").replace("\r\n", "\n")
    if stored == recording.text:
        return Judgement(name, "passed")
    old, new = (stored or "").split("\n"), recording.text.split("\n")
    changes = list(difflib.unified_diff(old, new, "snapshot", "now", lineterm="", n=2))
    if update:
        write_atomically(path, recording.text.encode())
        return Judgement(name, "updated", changes) if stored else Judgement(name, "written")
    if stored is None:
        hint = "there is no snapshot yet: run `tackroom test --update`, and read it"
        return Judgement(name, "failed", [hint])
    return Judgement(
        name, "failed", [*changes, "if that is intended, run `tackroom test --update`"]
    )
