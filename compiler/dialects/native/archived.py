"""Compiles an archive from the edits in its lock.

The lock is the truth, so nothing rests on this compiler giving the bytes that an earlier one gave.
The archive's `profile.yml` and patches only lend their line numbers, wherever they agree with it.
"""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.values import canonical

from ...locking.replay import outcome_of, row_logs
from ...model.diagnostics import fails
from ...model.lock import Snapshot
from ...model.origins import SourceFile
from ...model.values import MISSING
from ...passes.outcome import Outcome
from ...passes.resolve import Stack, resolve
from ...passes.rows import Edit, RowLog
from ...reading.patch import read_patch
from ...reading.policy import Rule
from ...reading.profile import Profile, read_profile
from ...reading.sources import could_lock_as
from ...reading.text import decode
from ...sources.inputs import Inputs
from ...sources.options import Options, Purpose
from ...sources.places import yaml_name
from ..compiled import Compiled
from .compile import compile_inputs, known_of
from .recorded import add_locked_layers, add_locked_policy


def compile_archive(snapshot: Snapshot, options: Options, purpose: Purpose) -> Compiled:
    """Nothing is fetched, and the home's patch does not apply."""
    lock = snapshot.lock
    if purpose is Purpose.BUNDLES_ONLY:
        return compile_inputs(_with_bundles(snapshot, options), purpose)
    written = _Written(snapshot, options)
    logs = [written.with_lines(log) for log in row_logs(lock)]
    as_built = outcome_of(lock, logs)

    inputs = _with_bundles(snapshot, options)
    inputs.layers, inputs.diagnostics = [], []  # Their edits are in the lock, and were checked.
    inputs.locked_layers = list(lock.layers)
    inputs.locked_rows = logs  # A `--policy` alone judges the rows that would boot.
    if options.patches or options.sets:
        inputs.locked_rows = [log.as_written() for log in logs]
    inputs.paths = set(lock.files.paths)
    add_locked_policy(inputs, lock)
    inputs.rules = [written.with_line(rule) for rule in inputs.rules]
    inputs.add_policy_files()
    for bundle in lock.bundles.values():
        inputs.admits(bundle.source.address, None)
    inputs.add_cli_layers()
    compiled = compile_inputs(inputs, purpose)
    if options.has_layers:
        return compiled
    # What this release would refuse to lock is no reason to refuse what an earlier one did.
    warnings = [found for found in compiled.diagnostics if found.severity != "error"]
    return Compiled(inputs, as_built, lock.boot_order, warnings, built=lock)


def verify_sources(snapshot: Snapshot, options: Options) -> None:
    """Compare by meaning: the bundles, the rules, what the plugins declare, and the rows."""
    locked = outcome_of(snapshot.lock)
    if difference := next(_Written(snapshot, options).differences(locked), None):
        message = (
            f"the archive's profile.yml or patch.yml does not compile to its lock: {difference}"
        )
        raise TackroomError("DIGEST_MISMATCH", message, "get a fresh copy, or build it again")


class _Written:
    """What an archive's sources say, as far as this release can read them."""

    def __init__(self, snapshot: Snapshot, options: Options) -> None:
        self._lock = lock = snapshot.lock
        self._inputs = inputs = _with_bundles(snapshot, options)
        self._profile: Profile | None = None
        with inputs.collecting():
            self._profile = read_profile(_own_file(snapshot, "profile"))
        self._is_patch_readable = False
        with inputs.collecting():
            patch = read_patch(_own_file(snapshot, "patch"), is_locked=True)
            self._is_patch_readable = bool(patch.entries) or not fails(patch.diagnostics)
            inputs.add_layer(patch, inputs.files)
        add_locked_layers(inputs, lock, snapshot.contents)
        self._resolved = resolve(Stack(inputs.layers), known_of(inputs), ())
        self._rules = {rule.meaning: rule for rule in self._profile.rules} if self._profile else {}
        self._edits: dict[Hashable, deque[Edit]] = defaultdict(deque)
        for row in self._resolved.outcome.every_row:
            for edit in row.edits:
                self._edits[_meaning(row.id, edit)].append(edit)

    def with_lines(self, log: RowLog) -> RowLog:
        """Put in place of each locked edit the written one that means the same, if there is one."""
        edits = []
        for edit in log.edits:
            twins = self._edits.get(_meaning(log.id, edit))
            edits.append(twins.popleft() if twins else edit)
        return log._replace(edits=edits)

    def with_line(self, rule: Rule) -> Rule:
        return self._rules.get(rule.meaning, rule)

    def differences(self, locked: Outcome) -> Iterator[str]:
        """`locked` is what the lock's own edits make."""
        if not self._profile:
            yield "profile.yml cannot be read"
        elif not self._is_patch_readable:
            yield "patch.yml cannot be read"
        else:
            yield from self._profile_differences(self._profile)
            yield from self._bundle_differences(locked)
            yield from self._row_differences(locked)

    def _profile_differences(self, profile: Profile) -> Iterator[str]:
        lock = self._lock
        if (profile.name, profile.version) != (lock.name, lock.version):
            yield "the name or the version differs"
        if len(profile.bundles) != len(lock.bundles):
            yield "the bundles differ"
        for listed, bundle in zip(profile.bundles, lock.bundles.values(), strict=False):
            if not could_lock_as(listed.wanted, bundle.name, bundle.source):
                yield f"the source of the bundle {bundle.name} differs"
        add_locked_policy(self._inputs, lock)
        locked_rules = {rule.meaning for rule in self._inputs.rules}
        from_files = locked_rules - self._rules.keys()
        if self._rules.keys() - locked_rules or (from_files and not lock.policy.files):
            yield "the policy differs"

    def _bundle_differences(self, locked: Outcome) -> Iterator[str]:
        lock, inputs = self._lock, self._inputs
        for name, bundle in lock.bundles.items():
            if name not in inputs.bundles or inputs.bundles[name].version != bundle.version:
                yield f"the name or the version of the bundle {name} differs"
        used = [row.plugin for row in locked.rows.values() if row.plugin]
        for name in dict.fromkeys([*lock.plugins, *used]):
            declared = inputs.plugins.get(name)
            if not declared or declared.locked != lock.plugins.get(name):
                yield f"the declaration of {name} differs"

    def _row_differences(self, locked: Outcome) -> Iterator[str]:
        written = self._resolved.outcome
        in_sources, in_lock = _rows_by_meaning(written), _rows_by_meaning(locked)
        for name in {**in_lock, **in_sources}:
            if in_sources.get(name) != in_lock.get(name):
                yield f"the row {name!r} differs"
        if list(written.rows) != list(locked.rows):
            yield "the order of the rows differs"
        for fault in self._resolved.edit_faults:
            if fault.severity == "error":
                yield fault.message


def _with_bundles(snapshot: Snapshot, options: Options) -> Inputs:
    lock, inputs = snapshot.lock, Inputs(None, options)
    inputs.name, inputs.version, inputs.extras = lock.name, lock.version, lock.extras
    inputs.is_locked = True
    for bundle in lock.bundles.values():
        inputs.add_bundle(snapshot.contents[bundle.digest], bundle.source, bundle.name, None)
    if files := snapshot.contents.get(lock.files.digest):
        inputs.files = dict(files.files)
    return inputs


def _own_file(snapshot: Snapshot, stem: str) -> SourceFile:
    name = yaml_name(stem, snapshot.sources, "the archive") or f"{stem}.yml"
    return decode(snapshot.sources.get(name, b""), SourceFile("profile", name))


def _rows_by_meaning(outcome: Outcome) -> dict[str, object]:
    """Defaults count only through the config, so a compiler may record them in any way."""
    return {
        row.id: (
            [_meaning(row.id, edit) for edit in row.edits if edit.op != "default"],
            row.parent.id if row.parent and not row.removed else None,
            canonical(row.fields),
            outcome.bindings.get(row.id, {}),
        )
        for row in outcome.every_row
    }


def _meaning(row_id: str, edit: Edit) -> Hashable:
    value = None if edit.value is MISSING else canonical(edit.value)
    return row_id, edit.origin.layer, edit.origin.source.label, edit.op, edit.path, value
