"""Ways around a rule that leave its row alone: another row does what that one may not, or does.

Ids mean nothing here. Rows are alike by their *traits*: their plugin, each tool that they
register, each service that they offer, and whether they run commands.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from tackroom.runtime.values import FieldPath, first_difference

from ...model.values import MISSING, plain
from ...reading.policy import Rule
from ..features import config_path, features_of, overlap
from ..powers import Listed, Powers
from ..rows import Row, fields_of
from .baseline import Baseline
from .wording import Breach


class Trait(NamedTuple):
    kind: str
    name: str = ""
    feature: str = ""

    def __str__(self) -> str:
        if self == COMMANDS:
            return "a way to run commands"
        if self.kind == "service" and self.feature:
            return f"{self.name} {self.feature!r}"
        return f"the {self.kind} {self.name}"


COMMANDS = Trait("commands")


class StandIns:
    """Compares the final rows with those of a baseline. Each index is made once."""

    def __init__(self, final: Powers, baseline: Baseline) -> None:
        self._final, self._baseline, self._sealed = final, baseline, baseline.powers
        self._traits_before: dict[Row, list[Trait]] = {}

    def of(self, rule: Rule) -> list[Breach]:
        """For a rule whose own row is in order. Each offending row is reported once."""
        before = self._sealed.outcome.find(rule.row)
        row = self._final.outcome.rows.get(rule.row)
        found: list[tuple[Row, Breach]] = []
        if row and row.is_enabled:
            found += self._rebound(row)
            found += self._bypassed(row)
            found += self._shadows(row)
            found += self._impostors(row, rule.path)
            if rule.kind != "require":
                found += self._evaders(row, rule.path)
        if before and (rule.kind == "seal" or (rule.path, rule.value) == (("disabled",), True)):
            # A rule on one field of an enabled group says nothing of the rows in it.
            is_whole = not rule.path or not before.is_enabled
            for member in self._with_members(before) if is_whole else [before]:
                if not member.is_enabled:
                    found += self._revivals(member.before_removal())
        firsts: dict[Row, Breach] = {}
        for offender, breach in found:
            firsts.setdefault(offender, breach)
        return list(firsts.values())

    def _rebound(self, row: Row) -> Iterator[tuple[Row, Breach]]:
        """Report rows that were rebound from a guarded provider to another one.

        The profile's own patch may rebind most services. No layer may rebind a guard's.
        """
        final, guarded = self._final.outcome, self._final.guard_services
        offered = guarded.intersection(self._final.declared(row).provides)
        for key in sorted(self._served.get(row.id, set()) | offered):
            for consumer in self._consumers.get(key, ()):
                providers = final.bindings[consumer.id][key]
                earlier = self._sealed.outcome.bindings.get(consumer.id, {}).get(key, [row.id])
                if row.id in providers or (row.id not in earlier and key not in guarded):
                    continue
                chosen, origin = consumer.get(("bind", key))
                if chosen is MISSING and not providers:
                    continue  # Negotiation has failed, and says why.
                if chosen is MISSING:
                    origin = final.rows[providers[0]].introduced
                yield consumer, Breach(f"{consumer.id!r} takes {key!r} from elsewhere", origin)

    def _bypassed(self, row: Row) -> Iterator[tuple[Row, Breach]]:
        """A row with no service or tool of its own, such as a section of the prompt, acts only
        through its providers. It is idle once their other consumers are served by others."""
        declared = self._final.declared(row)
        if not declared.provides and not declared.tools:
            for need in declared.requires:
                for provider in self._final.providers(row, need):
                    yield from self._rebound(provider)

    def _shadows(self, row: Row) -> Iterator[tuple[Row, Breach]]:
        """In a group, a row may register a tool that hides one of the same name outside it."""
        for name in self._final.tools(row):
            for other in self._gained.get(Trait("tool", name), ()):
                if other is not row:
                    yield other, self._breach(other, f"stands in for it with the tool {name}")

    def _impostors(self, row: Row, path: FieldPath) -> Iterator[tuple[Row, Breach]]:
        """A guarded key that chooses a provider by name must get the one that had that name."""
        for need, settings in self._final.declared(row).requires.items():
            choosing = [
                feature
                for feature in settings.get("features", ())
                if isinstance(feature, dict)
                and "from_config" in feature
                and overlap(path, config_path(feature["from_config"]))
            ]
            for name in features_of(row, choosing).known:
                trait = Trait("service", need, name)
                rightful = {(had.id, had.plugin) for had in self._had.get(trait, ())}
                for provider in self._final.providers(row, need):
                    if rightful and (provider.id, provider.plugin) not in rightful:
                        yield provider, self._breach(provider, f"stands in for {trait}")

    def _evaders(self, guard: Row, path: FieldPath) -> Iterator[tuple[Row, Breach]]:
        """A tool that a guarded list holds back may not return under a name that it lacks."""
        narrowing = self._final.declared(guard).narrows
        held = list(self._final.listed_tools(guard, narrowing))
        covered = [item for item in held if overlap(path, config_path(item.key))]
        for row in self._sealed.outcome.rows.values() if covered and self._gained else ():
            names = self._sealed.tools(row)
            if not any(item.touches(name) for item in covered for name in names):
                continue
            returns = list(self._bringing_back(row))
            if now := self._final.outcome.rows.get(row.id):
                renamed = set(self._final.tools(now)) - set(names) if now.is_enabled else ()
                returns += [(now, Trait("tool", name)) for name in sorted(renamed)]
            for other, trait in returns:
                tools = self._final.tools(other)
                if not tools or not _holds_all(held, tools):
                    yield other, self._breach(other, f"gets past the list with {trait}")

    def _revivals(self, withheld: Row) -> Iterator[tuple[Row, Breach]]:
        for other, trait in self._bringing_back(withheld):
            yield (
                other,
                self._breach(other, f"brings back {trait}, which {withheld.id!r} withholds"),
            )

    def _bringing_back(self, withheld: Row) -> Iterator[tuple[Row, Trait]]:
        traits = _declared_traits(self._sealed, withheld)
        if self._sealed.declared(withheld).commands:
            traits.append(COMMANDS)
        for trait in traits:
            # Of a plugin that other rows have too, only this row's use of it is withheld.
            is_shared = trait.kind == "plugin" and self._others_have(trait, withheld)
            for other in self._gained.get(trait, ()):
                if not is_shared or _repeats(other, withheld):
                    yield other, trait

    def _others_have(self, trait: Trait, row: Row) -> bool:
        return any(other.id != row.id for other in self._had.get(trait, [])[:2])

    def _own_traits(self, row: Row) -> list[Trait]:
        """Whoever brings a borrowed row chose its plugin, so it counts as gained."""
        if row not in self._traits_before:
            is_borrowed = self._baseline.is_borrowed(row)
            self._traits_before[row] = [] if is_borrowed else _traits(self._sealed, row)
        return self._traits_before[row]

    def _breach(self, row: Row, what: str) -> Breach:
        return Breach(f"{row.id!r} {what}", self._baseline.last_change(row))

    def _with_members(self, row: Row) -> list[Row]:
        inner = self._members.get(row.id, ())
        return [row, *(each for member in inner for each in self._with_members(member))]

    @cached_property
    def _members(self) -> dict[str, list[Row]]:
        """The rows of each group, removed ones too."""
        members = defaultdict(list)
        for row in self._sealed.outcome.every_row:
            if row.parent and row.parent.id != row.id:
                members[row.parent.id].append(row)
        return members

    @cached_property
    def _had(self) -> dict[Trait, list[Row]]:
        """The rows that the baseline left enabled, by trait."""
        rows = defaultdict(list)
        for row in self._sealed.outcome.rows.values():
            for trait in self._own_traits(row):
                rows[trait].append(row)
        return rows

    @cached_property
    def _gained(self) -> dict[Trait, list[Row]]:
        """The rows that have a trait only through a later layer."""
        rows: dict[Trait, list[Row]] = defaultdict(list)
        if self._final.outcome is self._sealed.outcome:
            return rows
        for row in self._final.outcome.rows.values():
            before = self._sealed.outcome.rows.get(row.id)
            stayed = before and before.group_id == row.group_id
            had = self._own_traits(before) if before and stayed else []
            for trait in _traits(self._final, row):
                if trait not in had:
                    rows[trait].append(row)
        return rows

    @cached_property
    def _served(self) -> dict[str, set[str]]:
        """The needs that each row served, in the baseline."""
        served = defaultdict(set)
        for needs in self._sealed.outcome.bindings.values():
            for key, providers in needs.items():
                for provider in providers:
                    served[provider].add(key)
        return served

    @cached_property
    def _consumers(self) -> dict[str, list[Row]]:
        consumers = defaultdict(list)
        for name, needs in self._final.outcome.bindings.items():
            for key in needs:
                consumers[key].append(self._final.outcome.rows[name])
        return consumers


def _traits(powers: Powers, row: Row) -> list[Trait]:
    if not row.is_enabled:
        return []
    traits = _declared_traits(powers, row)
    return [*traits, COMMANDS] if powers.runs_commands(row) else traits


def _declared_traits(powers: Powers, row: Row) -> list[Trait]:
    traits = [Trait("tool", name) for name in powers.tools(row)]
    for key, settings in powers.declared(row).provides.items():
        features = features_of(row, settings.get("features", ())).known
        traits += [Trait("service", key, feature) for feature in features or [""]]
    return [*traits, Trait("plugin", row.plugin)] if row.plugin else traits


def _repeats(row: Row, original: Row) -> bool:
    """Whether a row's config has all that was written in the original's."""
    defaults = {id(edit.origin) for edit in original.edits if edit.op == "default"}
    return all(
        first_difference(plain(row.get(path)[0]), plain(value)) is None
        for path, value, origin in fields_of(original)
        if path[0] == "config" and id(origin) not in defaults
    )


def _holds_all(held: Iterable[Listed], tools: Iterable[str]) -> bool:
    return all(any(item.covers(name) for item in held) for name in tools)
