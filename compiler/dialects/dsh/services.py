"""Negotiates the needs and offers of dsh's rows. An error is only what fails at every start."""

import itertools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property

from tackroom.runtime.manifest.model import HOST

from ...model.diagnostics import Diagnostic, Related, suggest
from ...model.origins import Origin
from ...model.values import Map, located
from ...passes.negotiate import Matching, Scope, provider_lost, who_needs
from ...passes.order import boot_order
from ...passes.rows import Row
from ...reading.bundle import Plugin
from .conditions import exclude_each_other, one_runs
from .mounts import HOST_SERVICES, Mount
from .names import UNCHECKED
from .reader import is_set, js_string
from .resolution import Missing

# Older Cordis took `inject = {required, optional}`, and plugins are still written so.
_OLD_KEYS = ("required", "optional")
_MAX_LISTED = 10
_MAX_WAITING = 100


class Services(Matching):
    """`layers` are the names of all layers in order, and `own` those of dsh's own bundles."""

    def __init__(
        self,
        mounts: Mapping[str, Mount],
        host: Collection[str],
        layers: Sequence[str],
        own: Collection[str],
    ) -> None:
        self._mounts, self._layers, self._own = mounts, layers, own
        self._enabled = [mount for mount in mounts.values() if not mount.row.disabled_by]
        rows = {name: mount.row for name, mount in mounts.items()}
        super().__init__(rows, {mount.row: _declared(mount) for mount in self._enabled}, host)

    def scopes_of(self, row: Row, key: str) -> list[Scope]:
        """A group hides nothing. Only `isolate` does, in a realm of its row's or of a name."""
        inner: Row | None = row
        while inner:
            isolate = inner.fields.get("isolate")
            if isinstance(isolate, Map) and is_set(label := isolate.get(key)):
                return [inner if label is True else js_string(label)]
            inner = inner.parent
        return [None]

    def chosen_by(self, row: Row) -> Map:
        return Map()

    def faults(self) -> Iterator[Diagnostic]:
        for key, rows in self.waiting.items():
            if key == "optional" and rows == self.waiting.get("required"):
                continue  # That is one mistake.
            by_realm: dict[Scope, list[Mount]] = {}
            for row in rows:
                by_realm.setdefault(self.scopes_of(row, key)[0], []).append(self._mounts[row.id])
            for waiting in by_realm.values():
                yield from self._unmet(key, waiting)
        for (_, key), offers in self.offers.items():
            # A row whose id is taken twice is reported as that.
            names = [name for name in offers if not re.fullmatch(r".+#\d+", name)]
            yield from self._clash(key, [self._mounts[name] for name in names])
        for key in HOST_SERVICES:
            yield from self._clash_with_host(key)
        yield from self._met_by_chance()
        yield from self._cycles()

    def _unmet(self, key: str, waiting: Sequence[Mount]) -> Iterator[Diagnostic]:
        fault = self._missing(key, waiting)
        unread = [
            mount
            for mount in self._enabled
            if key not in mount.needs and key not in mount.offers and _may_offer(mount, key)
        ]
        if unread and key not in _OLD_KEYS:
            if any(mount.is_hidden for mount in unread):
                return  # One note says that dsh's own plugins cannot be seen.
            names = _listed([mount.row.id for mount in unread], _MAX_LISTED)
            yield _unknown(fault, f"{names} may provide it in a way that cannot be read")
        elif not one_runs(mount.conditions for mount in waiting):
            yield _unknown(fault, "an expression decides whether such a row runs")
        else:
            stuck, message = self._stuck(waiting), fault.message
            already_named = waiting[:_MAX_LISTED]
            if len(stuck) > len(already_named):
                message += f"\nleft waiting: {_listed(stuck, _MAX_WAITING)}"
            yield fault._replace(message=message)

    def _missing(self, key: str, waiting: Sequence[Mount]) -> Diagnostic:
        rows, first = [mount.row for mount in waiting], waiting[0]
        related = [
            Related(f"{mount.row.id!r} needs it", mount.origin(mount.needs[key]))
            for mount in waiting[:_MAX_LISTED]
        ]
        lost = self._last_disabled(key, first.row)
        if lost and lost[1].layer not in self._own:
            return provider_lost(key, rows, lost[1], f"disables {lost[0].id!r}", related)
        message = f"no enabled row provides {key!r}, which {who_needs(rows)}"
        origin, related = related[0].origin, related[1:]
        if first.takes_keys_for(key):
            message += ": dsh takes the keys of an `inject` object for services"
        if lost:
            related.append(
                Related(f"{lost[1].layer} disables the provider {lost[0].id!r}", lost[1])
            )
            hint = f"enable it: `- {{id: {lost[0].id}, disabled: false}}`"
        else:
            hint = self._where_to_find(key, first)
        return Diagnostic("MISSING_PROVIDER", message, origin, hint, related)

    def _where_to_find(self, key: str, needy: Mount) -> str:
        if key in _OLD_KEYS and needy.takes_keys_for(key):
            return "write `inject` as a list of what is required; ask for the rest with `ctx.get`"
        if key in needy.offers:
            return "the row provides it itself, and so must not wait for it"
        offered = dict.fromkeys(name for _, name in self.offers)
        if key in offered:
            return "`isolate` keeps this row from its provider: put both in one realm"
        otherwise = "insert a row that provides it"
        if lost := [mount.row.id for mount in self._enabled if isinstance(mount.file, Missing)]:
            otherwise = (
                f"it may come from a row that cannot be loaded: {_listed(lost, _MAX_LISTED)}"
            )
        return suggest(key, [*offered, *sorted(self._host)], otherwise)

    def _last_disabled(self, key: str, needy: Row) -> tuple[Row, Origin] | None:
        """The provider that was disabled last, with the line that did it."""
        realm = self.scopes_of(needy, key)
        lost = [
            (mount.row, off)
            for mount in self._mounts.values()
            if (off := mount.row.disabled_by)
            and key in mount.offers
            and self.scopes_of(mount.row, key) == realm
        ]
        return max(lost, key=lambda loss: self._rank(loss[1]), default=None)

    def _rank(self, origin: Origin) -> tuple[int, int]:
        return self._layers.index(origin.layer), origin.line or 0

    def _stuck(self, waiting: Sequence[Mount]) -> list[str]:
        """Some rows that wait, and then all those that wait for them in turn."""
        stuck = [mount.row.id for mount in waiting]
        seen = set(stuck)
        for name in stuck:  # The list grows as it is walked.
            for consumer, providers in self._consumers.get(name, ()):
                if consumer not in seen and seen.issuperset(providers):
                    seen.add(consumer)
                    stuck.append(consumer)
        return stuck

    @cached_property
    def _consumers(self) -> dict[str, list[tuple[str, list[str]]]]:
        """For each provider, whom it serves, and who all could serve that need."""
        found: dict[str, list[tuple[str, list[str]]]] = {}
        for consumer, needs in self.bindings.items():
            for providers in needs.values():
                for name in providers:
                    found.setdefault(name, []).append((consumer, providers))
        return found

    def _clash(self, key: str, providers: Sequence[Mount]) -> Iterator[Diagnostic]:
        """dsh refuses a second provider, even of a service that nobody needs."""
        sure = [mount for mount in providers if mount.offers[key].certain]
        always = [mount for mount in sure if not mount.conditions]
        is_fatal = bool(always) and one_runs(m.conditions for m in sure if m is not always[0])
        rivals = (sure if is_fatal else providers)[:_MAX_LISTED]
        pairs = itertools.combinations((mount.conditions for mount in rivals), 2)
        if all(exclude_each_other(*pair) for pair in pairs):
            return
        listed = " and ".join(f"{m.row.id!r} ({m.row.introduced.layer})" for m in rivals)
        *earlier, last = sorted(rivals, key=lambda mount: self._rank(mount.row.introduced))
        related = [Related(f"{m.row.id!r} provides it", m.row.introduced) for m in earlier]
        related.append(Related(f"{last.row.id!r} provides it here", last.origin(last.offers[key])))
        hint = f"disable one: `- {{id: {earlier[0].row.id}, disabled: true}}`"
        if is_fatal:
            message = f"{key!r} has more than one provider: {listed}"
            yield Diagnostic("AMBIGUOUS_PROVIDER", message, last.row.introduced, hint, related)
        else:
            message = f"it is unknown whether more than one of {listed} will provide {key!r}"
            hint = f"if so, dsh does not start; {hint}"
            yield Diagnostic(UNCHECKED, message, last.row.introduced, hint, related, "note")

    def _clash_with_host(self, key: str) -> Iterator[Diagnostic]:
        for name in self.offers.get((None, key), ()):
            mount = self._mounts[name]
            if mount.offers[key].certain and not (mount.conditions or mount.is_shipped):
                message = f"{key!r} has more than one provider: dsh itself and {name!r}"
                origin, hint = mount.origin(mount.offers[key]), "give the service another name"
                yield Diagnostic("AMBIGUOUS_PROVIDER", message, origin, hint)

    def _met_by_chance(self) -> Iterator[Diagnostic]:
        """Report each service whose every provider may be disabled by an expression."""
        needy: dict[tuple[str, tuple[str, ...]], list[Row]] = {}
        for mount in self._enabled:
            for key, names in self.bindings[mount.row.id].items():
                providers = (self._mounts[name].conditions for name in names)
                if names and names != [HOST] and not one_runs(providers, mount.conditions):
                    needy.setdefault((key, tuple(names)), []).append(mount.row)
        for (key, hanging), rows in needy.items():
            message = (
                f"it is unknown whether {key!r} is provided, which {who_needs(rows)}:"
                f" an expression decides whether {_listed(hanging, _MAX_LISTED)} runs"
            )
            origin = self._mounts[hanging[0]].row.get(("disabled",))[1]
            hint = "where it does not, dsh does not start"
            if lost := self._last_disabled(key, rows[0]):
                message = f"{lost[1].layer} disables {lost[0].id!r}, and {message}"
                related = [Related("the expression", origin)]
                yield Diagnostic(UNCHECKED, message, lost[1], hint, related, "warning")
            else:
                yield Diagnostic(UNCHECKED, message, origin, hint, severity="note")

    def _cycles(self) -> Iterator[Diagnostic]:
        """Only needs with one provider, between rows that always run, can be sure to form one."""
        always = {mount.row.id for mount in self._enabled if not mount.conditions}

        def is_sure(key: str, names: list[str]) -> bool:
            if len(names) != 1 or names[0] not in always:
                return False
            return self._mounts[names[0]].offers[key].certain

        sure = {
            name: {key: names for key, names in needs.items() if is_sure(key, names)}
            for name, needs in self.bindings.items()
            if name in always
        }
        for cycle in boot_order(self._rows, sure)[1]:
            yield cycle._replace(hint="take one of these out of `inject`, and use `ctx.inject`")


def _declared(mount: Mount) -> Plugin:
    """A need takes `many`, since several rows may each be the one that provides it."""
    declared = {
        "provides": dict.fromkeys(mount.offers),
        "requires": {key: {"many": True} for key in mount.needs},
    }
    return Plugin(mount.name, located(declared, mount.named), mount.named)


def _may_offer(mount: Mount, key: str) -> bool:
    return mount.reading.is_open or any(hint.name == key for hint in mount.reading.hints)


def _unknown(fault: Diagnostic, reason: str) -> Diagnostic:
    message = f"{fault.message}\nit is unknown whether dsh starts: {reason}"
    return fault._replace(code=UNCHECKED, message=message, severity="warning")


def _listed(names: Sequence[str], most: int) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more
