"""Compiles the good target with some of the bad one's changes, from the edits in their locks."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from tackroom.runtime.manifest.content import Content

from ...dialects.choice import NATIVE
from ...dialects.compiled import Compiled
from ...model.values import MISSING, located
from ...passes.rows import Edit, Row, RowLog
from ...reading.bundle import Bundle
from ...reading.locked_rules import rules_of
from ...sources.inputs import Inputs
from ...sources.options import Options
from ...sources.policies import add_outside_policies
from .changes import Change, Kind, as_written
from .hunks import with_hunks


class Mixer:
    """A mixture obeys the policy of one of its sides, and the machine's.

    It is held to no record of tools, since neither side's record was made for it.
    """

    def __init__(
        self, good: Compiled, bad: Compiled, changes: Collection[Change], root: Path
    ) -> None:
        self._good, self._bad, self._changes, self._root = good, bad, changes, root
        self._options: Options = good.inputs.options.without_layers()

    def mix(self, chosen: Collection[Change]) -> Compiled:
        """Its faults are left in its diagnostics."""
        good, bad, inputs = self._good, self._bad, Inputs(self._root, self._options)

        def sides(kind: Kind) -> tuple[Compiled, Compiled]:
            """The side that decides comes last."""
            return (good, bad) if Change(kind) in chosen else (bad, good)

        inputs.name, inputs.version, inputs.is_locked = good.lock.name, good.lock.version, True
        inputs.ancestors = [*{a.name: a for s in (good, bad) for a in s.lock.ancestors}.values()]
        inputs.locked_layers = [*{a.name: a for s in (good, bad) for a in s.lock.layers}.values()]
        for name in {**good.inputs.bundles, **bad.inputs.bundles}:
            with inputs.collecting():
                inputs.bundles[name] = bundle = self._bundle(name, chosen, inputs)
                inputs.plugins |= bundle.plugins
        inputs.paths = {*good.lock.files.paths, *bad.lock.files.paths}
        changing = {change.name for change in _of_files(self._changes, "")}
        only_new = {name: data for name, data in bad.inputs.files.items() if name not in changing}
        files = only_new | good.inputs.files
        inputs.files = _changed(files, bad.inputs.files, _of_files(chosen, ""))
        policy = sides(Kind.POLICY)[-1].lock.policy
        inputs.rules, inputs.stated = list(rules_of(policy)), list(policy.stated)
        add_outside_policies(inputs)
        inputs.locked_rows = list(self._logs(chosen, *sides(Kind.ORDER)))
        inputs.python = sides(Kind.PACKAGES)[-1].lock.python
        compiled = NATIVE.compile_rows(inputs)
        for side in sides(Kind.PACKAGES):
            pinned = side.lock.programs.keys() & inputs.programs.keys()
            inputs.programs |= {text: side.lock.programs[text] for text in pinned}
        return compiled

    def _bundle(self, name: str, chosen: Collection[Change], inputs: Inputs) -> Bundle:
        """Raises if a mixture of its files is no sound bundle."""
        old, new = self._good.inputs.bundles.get(name), self._bad.inputs.bundles.get(name)
        if not old or not new:
            return (self._good if old else self._bad).inputs.bundles[name]
        own = _of_files(chosen, name)
        if not own:
            return new if Change(Kind.BUNDLE, name) in chosen else old
        if own == _of_files(self._changes, name):
            return new
        content = Content(_changed(old.content.files, new.content.files, own), new.content.root)
        return inputs.read_bundle(content, new.source, name).bundle

    def _logs(
        self, chosen: Collection[Change], other: Compiled, first: Compiled
    ) -> Iterator[RowLog]:
        """The rows stand in the order of `first`. A group stays while a row is in it."""
        old, new = self._good.outcome.rows, self._bad.outcome.rows
        rows: dict[str, Row] = {}
        for name in {**old, **new}:
            row = (new if Change(Kind.ROW, name) in chosen else old).get(name)
            if row:
                rows[name] = row
        for row in list(rows.values()):
            group = row.parent
            while group:
                rows.setdefault(group.id, group)
                group = group.parent
        order, position = list(first.outcome.rows), 0
        for name in other.outcome.rows:
            if name not in first.outcome.rows:
                order.insert(position, name)
            position = order.index(name) + 1
        present = [rows[name] for name in order if name in rows]
        for row in sorted(present, key=lambda each: each.depth):
            yield RowLog(row.id, row.group_id, self._edits(row, chosen))

    def _edits(self, row: Row, chosen: Collection[Change]) -> list[Edit]:
        """Defaults are filled in again, by the mixture's bundles, unless a change is about one."""
        edits = list(RowLog(row.id, None, row.edits).as_written().edits)
        changes = [c for c in self._changes if c.kind is Kind.FIELD and c.name == row.id]
        for default in row.edits[len(edits) :]:
            about = (c.path for c in changes if c.path[0] == "config")
            if any(path[: len(default.path)] == default.path for path in about):
                edits.append(default)
        for change in (each for each in changes if each in chosen):
            new = self._bad.outcome.rows[row.id]
            value, origin = new.get(change.path)
            if change.path[0] != "config":
                value = as_written(new, change.path)
            copy = MISSING if value is MISSING else located(value, origin)
            edits.append(Edit("set", origin, change.path, copy))
        return edits


def _of_files(changes: Collection[Change], bundle: str) -> set[Change]:
    """Those to the files of a bundle. "" gives those to the `!path` files."""
    return {change for change in changes if change.kind is Kind.FILE and change.bundle == bundle}


def _changed(
    old: Mapping[str, bytes], new: Mapping[str, bytes], changes: Collection[Change]
) -> dict[str, bytes]:
    files = dict(old)
    for name in {change.name for change in changes}:
        if hunks := [change.hunk for change in changes if change.name == name and change.hunk]:
            files[name] = with_hunks(old[name], hunks)
        elif name in new:
            files[name] = new[name]
        else:
            del files[name]
    return files
