"""Compiles an archive from the edits in its lock.

The lock is the truth, so nothing rests on this compiler giving the bytes that an earlier one gave.
The archive's profiles, patches and policies only lend their line numbers, where they agree with it.
"""

import contextlib
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.values import canonical

from ...locking.replay import outcome_of, row_logs
from ...model.diagnostics import Diagnostic, DiagnosticError, fails
from ...model.lock import LockedAncestor, Snapshot
from ...model.origins import SourceFile
from ...model.values import MISSING
from ...passes.outcome import Outcome
from ...passes.resolve import Stack, resolve
from ...passes.rows import Edit, RowLog
from ...reading.locked_rules import rules_of
from ...reading.patch import read_patch
from ...reading.policy import Rule, read_policy_file
from ...reading.profile import Profile, read_profile
from ...reading.sources import could_lock_as
from ...reading.text import decode
from ...sources.inherited import included_name, inherited_name
from ...sources.inputs import Inputs
from ...sources.options import Options, Purpose
from ...sources.places import yaml_name
from ...sources.policies import add_outside_policies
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
    inputs.accept = [written.accepted.get(each.locked(), each) for each in inputs.accept]
    known = len(inputs.rules)
    add_outside_policies(inputs)
    outside = {rule.origin.source for rule in inputs.rules[known:]}
    inputs.check_locked_sources(lock, since=known)
    inputs.add_cli_layers()
    inputs.python, inputs.tools = lock.python, lock.tools
    compiled = compile_inputs(inputs, purpose)
    inputs.programs |= {
        text: lock.programs[text] for text in lock.programs.keys() & inputs.programs
    }
    if options.has_layers:
        return compiled

    def is_news(found: Diagnostic) -> bool:
        places = [found.origin, *(related.origin for related in found.related)]
        return found in inputs.diagnostics or any(at and at.source in outside for at in places)

    # What this release would refuse to lock is no reason to refuse what an earlier one did.
    kept = [found for found in compiled.diagnostics if found.severity != "error" or is_news(found)]
    return Compiled(inputs, as_built, lock.boot_order, kept, built=lock)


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
        self._unreadable: list[str] = []
        self._family: list[Profile] = []
        for ancestor in (*lock.ancestors, None):
            self._read_member(snapshot, ancestor)
        rules = [rule for profile in self._family for rule in profile.policy.rules]
        for stated in lock.policy.stated:
            if (data := snapshot.sources.get(included_name(stated.file))) and not stated.given:
                with self._reading(stated.file):
                    file = decode(data, SourceFile(stated.layer, stated.file))
                    rules += read_policy_file(file).rules
        self._rules = {(rule.origin.layer, rule.meaning): rule for rule in rules}
        self.accepted = {each.locked(): each for member in self._family for each in member.accept}
        add_locked_layers(inputs, lock, snapshot.contents)
        self._resolved = resolve(Stack(inputs.layers), known_of(inputs), ())
        self._edits: dict[Hashable, deque[Edit]] = defaultdict(deque)
        for row in self._resolved.outcome.every_row:
            for edit in row.edits:
                self._edits[_meaning(row.id, edit)].append(edit)

    def _read_member(self, snapshot: Snapshot, ancestor: LockedAncestor | None) -> None:
        """Read the files of an ancestor, or with None the profile's own."""
        inputs, prefix = self._inputs, f"{ancestor.files_folder}/" if ancestor else ""
        with self._reading(ancestor.label("profile.yml") if ancestor else "profile.yml"):
            self._family.append(read_profile(_file_of(snapshot, ancestor, "profile")))
        with self._reading(ancestor.label("patch.yml") if ancestor else "patch.yml"):
            patch = read_patch(_file_of(snapshot, ancestor, "patch"), is_locked=True)
            if not patch.entries and fails(patch.diagnostics):
                raise DiagnosticError(*patch.diagnostics)
            beside = {name.removeprefix(prefix): data for name, data in inputs.files.items()}
            inputs.add_layer(patch, beside, prefix)

    @contextlib.contextmanager
    def _reading(self, label: str) -> Iterator[None]:
        try:
            yield
        except TackroomError:
            self._unreadable.append(label)

    def with_lines(self, log: RowLog) -> RowLog:
        """Put in place of each locked edit the written one that means the same, if there is one."""
        edits = []
        for edit in log.edits:
            twins = self._edits.get(_meaning(log.id, edit))
            edits.append(twins.popleft() if twins else edit)
        return log._replace(edits=edits)

    def with_line(self, rule: Rule) -> Rule:
        return self._rules.get((rule.origin.layer, rule.meaning), rule)

    def differences(self, locked: Outcome) -> Iterator[str]:
        """`locked` is what the lock's own edits make."""
        yield from (f"{label} cannot be read" for label in self._unreadable)
        yield from self._profile_differences()
        yield from self._bundle_differences(locked)
        yield from self._row_differences(locked)

    def _profile_differences(self) -> Iterator[str]:
        lock, profile = self._lock, self._family[-1]
        named = [*((each.name, each.version) for each in lock.ancestors), (lock.name, lock.version)]
        if [(member.name, member.version) for member in self._family] != named:
            yield "the name or the version differs"
        if bool(profile.extends) != bool(lock.ancestors):
            yield "the ancestors differ"
        yield from self._listing_differences(profile)
        in_lock = {rule.as_written.meaning for rule in rules_of(lock.policy)}
        in_sources = {meaning for _, meaning in self._rules}
        if in_sources - in_lock or (in_lock - in_sources and not lock.policy.files):
            yield "the policy differs"
        locking = [member.lock_python for member in self._family if member.lock_python is not None]
        if (locking[-1:] == [True]) != bool(lock.python):
            yield "`python.lock` differs"
        if self.accepted.keys() != set(lock.accept):
            yield "the accepted findings differ"

    def _listing_differences(self, profile: Profile) -> Iterator[str]:
        """Where an ancestor's paths lead cannot be told, but its bundles' rows are compared."""
        bundles = list(self._lock.bundles.values())
        listed = [each for each in bundles if "profile" in dict(each.askers)]
        if len(profile.bundles) != len(listed):
            yield "the bundles differ"
        is_in_place = all(layer == "profile" for each in bundles for layer, _ in each.askers)
        for index, (wanted, _) in enumerate(profile.bundles):
            candidates = listed[index : index + 1] if is_in_place else listed
            if not any(could_lock_as(wanted, each.name, each.source) for each in candidates):
                which = f"the bundle {candidates[0].name}" if len(candidates) == 1 else "a bundle"
                yield f"the source of {which} differs"
        declared = {
            (f"bundle:{name}", need.name, need.range)
            for name, bundle in self._inputs.bundles.items()
            for need in bundle.needs
        }
        own = {"profile", *(ancestor.layer for ancestor in self._lock.ancestors)}
        claimed = {(by, each.name, versions) for each in bundles for by, versions in each.askers}
        if declared != {claim for claim in claimed if claim[0] not in own}:
            yield "the needs of the bundles differ"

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
    inputs.is_locked, inputs.ancestors = True, list(lock.ancestors)
    inputs.locks_programs = bool(lock.python)
    for bundle in lock.bundles.values():
        content = snapshot.contents[bundle.digest]
        inputs.add_bundle(inputs.read_bundle(content, bundle.source, bundle.name))
        inputs.askers[bundle.name] = bundle.asked_by
    if files := snapshot.contents.get(lock.files.digest):
        inputs.files = dict(files.files)
    return inputs


def _file_of(snapshot: Snapshot, ancestor: LockedAncestor | None, stem: str) -> SourceFile:
    folder = inherited_name(ancestor, "") if ancestor else ""
    name = yaml_name(folder + stem, snapshot.sources, "the archive") or f"{folder}{stem}.yml"
    file = SourceFile("profile", name)
    if ancestor:
        file = SourceFile(ancestor.layer, ancestor.label(name.removeprefix(folder)))
    return decode(snapshot.sources.get(name, b""), file)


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
