"""Binds each need of each enabled row to the rows that provide it."""

import itertools
import shlex
from collections import deque
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from tackroom.runtime.manifest.model import HOST
from tackroom.runtime.values import JsonObject

from ..model.diagnostics import Diagnostic, Related, nearest, suggest
from ..model.origins import Origin
from ..model.values import MISSING, Map
from ..reading.bundle import Bundle, Plugin
from .compose import Composition
from .features import features_of
from .rows import Edit, Row
from .validate import Catalogue

HOST_SERVICES = ("inspector", "login")

Scope = Hashable  # In a native profile, a group; or None, for the top level.


Addable = Callable[[], Iterable[Bundle]]  # Unlisted bundles that are not shipped, for hints.


class Offer(NamedTuple):
    row: Row
    version: str
    features: frozenset[str]
    fallback: bool


class Need(NamedTuple):
    """`features` maps each to the place that asks for it."""

    row: Row
    key: str
    settings: JsonObject
    features: dict[str, Origin]

    def shortfall(self, offer: Offer) -> str | None:
        if (wanted := self.settings.get("version")) and not _within(offer.version, wanted):
            return f"has version {offer.version}, not {wanted}"
        if lacking := sorted(self.features.keys() - offer.features):
            offered = ", ".join(sorted(offer.features)) or "no features"
            return f"offers {offered}, but not {', '.join(lacking)}"
        return None


@cache
def _within(version: str, wanted: str) -> bool:
    from packaging.specifiers import SpecifierSet

    return SpecifierSet(wanted).contains(version, prereleases=True)


class Matching:
    """Finds the providers of each need. `waiting` has the rows that are left with none.

    A dialect whose services are scoped otherwise overrides `scopes_of` and `chosen_by`.
    """

    def __init__(
        self, rows: Mapping[str, Row], plugins: Mapping[Row, Plugin], host: Collection[str]
    ) -> None:
        self.diagnostics: list[Diagnostic] = []
        self.bindings: dict[str, dict[str, list[str]]] = {}
        self.offers: dict[tuple[Scope, str], dict[str, Offer]] = {}
        self.waiting: dict[str, list[Row]] = {}
        self._rows, self._plugin_of, self._host = rows, plugins, host
        self._by_feature: dict[tuple[Scope, str, str], list[Offer]] = {}
        self._ambiguous: dict[tuple[str, tuple[str, ...]], list[Row]] = {}
        active = [(row, plugin) for row, plugin in plugins.items() if not row.disabled_by]
        for row, plugin in active:
            self._register(row, plugin)
        self._bind_all([row for row, _ in active])

    def scopes_of(self, row: Row, key: str) -> list[Scope]:
        """Where a row seeks a service, nearest first. It offers its own in the first."""
        scopes: list[Scope] = []
        group = row.parent
        while group:
            scopes.append(group)
            group = group.parent
        return [*scopes, None]

    def chosen_by(self, row: Row) -> Map:
        """The providers that a row names itself."""
        chosen: Map = row.fields.get("bind", Map())
        return chosen

    def _bind_all(self, rows: Sequence[Row]) -> None:
        """A row on standby joins in once another is bound to it, and is otherwise disabled."""
        standing_by = {row.id: row for row in rows if row.is_on_standby}
        queue = deque(row for row in rows if row.id not in standing_by)
        while queue:
            row = queue.popleft()
            bound = self.bindings[row.id] = dict(self._bind(row, self._plugin_of[row]))
            for name in itertools.chain.from_iterable(bound.values()):
                if name in standing_by:
                    queue.append(standing_by.pop(name))
        for row in standing_by.values():
            row.apply(Edit("default", row.fields.at["standby"].of_value(), ("disabled",), True))

    def _register(self, row: Row, plugin: Plugin) -> None:
        for key, settings in plugin.provides.items():
            features = frozenset(self._features(row, settings))
            offer = Offer(
                row, settings.get("version", "1.0.0"), features, settings.get("fallback", False)
            )
            scope = self.scopes_of(row, key)[0]
            self.offers.setdefault((scope, key), {})[row.id] = offer
            for feature in features:
                self._by_feature.setdefault((scope, key, feature), []).append(offer)

    def _features(self, row: Row, settings: JsonObject) -> dict[str, Origin]:
        features = features_of(row, settings.get("features", ()))
        for key, origin in features.unknown.items():
            message = f"row {row.id!r}: `{key}` chooses a provider at compile time"
            hint = "write the value itself, and change it with --set or a patch"
            self._report("INVALID_CONFIG", message, origin, hint)
        return features.known

    def _bind(self, row: Row, plugin: Plugin) -> Iterator[tuple[str, list[str]]]:
        chosen = self.chosen_by(row)
        for key in chosen:
            if key not in plugin.requires:
                message = f"{plugin.name} has no need {key!r} to bind"
                self._report("UNKNOWN_KEY", message, chosen.at[key], suggest(key, plugin.requires))
        for key, settings in plugin.requires.items():
            reported = len(self.diagnostics)
            need = Need(row, key, settings, self._features(row, settings))
            if len(self.diagnostics) > reported:
                continue
            if chosen.get(key) is not None:
                yield key, list(self._as_chosen(need, chosen[key], chosen.at[key].of_value()))
            else:
                yield key, self._search(need)

    def _as_chosen(self, need: Need, chosen: Any, origin: Origin) -> Iterator[str]:
        names = list(dict.fromkeys(filter(None, chosen if isinstance(chosen, list) else [chosen])))
        if (len(names) > 1 and not need.settings.get("many")) or not (
            names or need.settings.get("optional")
        ):
            message = f"row {need.row.id!r} takes one provider of {need.key!r}"
            self._report("INVALID_VALUE", message, origin, "name one row")
        for name in names:
            if not (row := self._rows.get(name)):
                hint = suggest(name, self._rows)
                self._report("UNKNOWN_ROW", f"there is no row {name!r} to bind to", origin, hint)
            elif off := row.disabled_by:
                related = [Related(f"{off.layer} disables it", off)]
                message = f"`bind` names {name!r}, which is disabled"
                self._report("MISSING_PROVIDER", message, origin, "enable it", related)
            elif not (offer := self.offers.get((row.parent, need.key), {}).get(name)):
                message = f"row {name!r} does not provide {need.key!r}"
                self._report("MISSING_PROVIDER", message, origin, "bind a row that does")
            elif need.shortfall(offer):
                self._unsupported(need, [offer], "error")
            else:
                yield name

    def _search(self, need: Need) -> list[str]:
        scopes = self.scopes_of(need.row, need.key)
        # Rows on standby come last, and only for a need that names a feature.
        rounds = (False, True) if need.features else (False,)
        for on_standby, scope in itertools.product(rounds, scopes):
            offers: Any = self.offers.get((scope, need.key), {}).values()
            for feature in need.features:
                offers = min(offers, self._by_feature.get((scope, need.key, feature), []), key=len)
            fitting = [o for o in offers if o.row is not need.row and not need.shortfall(o)]
            fitting = [offer for offer in fitting if offer.row.is_on_standby == on_standby]
            if not need.settings.get("many"):
                fitting = [offer for offer in fitting if not offer.fallback] or fitting
            fit = [offer.row.id for offer in fitting]
            if len(fit) > 1 and not need.settings.get("many"):
                self._ambiguous.setdefault((need.key, tuple(fit)), []).append(need.row)
                return []
            if fit:
                return fit
        if need.key in self._host:
            return [HOST]
        seen = [o for scope in scopes for o in self.offers.get((scope, need.key), {}).values()]
        unfit = [offer for offer in seen if offer.row is not need.row]
        if not all(offer.row.is_on_standby for offer in unfit):
            self._unsupported(need, unfit, "warning" if need.settings.get("optional") else "error")
        elif not need.settings.get("optional"):
            self.waiting.setdefault(need.key, []).append(need.row)
        return []

    def _unsupported(self, need: Need, offers: Sequence[Offer], severity: Any) -> None:
        offered = sorted({feature for offer in offers for feature in offer.features})
        lacking = [feature for feature in need.features if feature not in offered]
        asks = [f"version {need.settings['version']}"] if "version" in need.settings else []
        asks += [repr(feature) for feature in need.features]
        message = f"row {need.row.id!r} needs {need.key!r} with {', '.join(asks)}, and no row fits"
        hint = "enable a provider that fits, or ask for less"
        if lacking and offered:
            hint = suggest(lacking[0], offered, f"on offer: {', '.join(offered)}; {hint}")
        related = [
            Related(f"{offer.row.id!r} {need.shortfall(offer)}", offer.row.introduced)
            for offer in offers[:10]
        ]
        for row, plugin in self._plugin_of.items():
            if (off := row.disabled_by) and need.key in plugin.provides:
                related.append(Related(f"{off.layer} disables the provider {row.id!r}", off))
        origin = need.features[lacking[0]] if lacking else need.row.introduced
        found = Diagnostic("UNSUPPORTED_CAPABILITY", message, origin, hint, related, severity)
        self.diagnostics.append(found.about(need.row.id))

    def _report(
        self, code: str, message: str, origin: Origin, hint: str, related: Any = ()
    ) -> None:
        self.diagnostics.append(Diagnostic(code, message, origin, hint, related))


class Negotiation(Matching):
    """Matches the rows of a native profile, and reports each need that is unmet or ambiguous."""

    def __init__(
        self,
        composition: Composition,
        plugins: Mapping[str, Plugin],
        catalogue: Catalogue,
        addable: Addable = tuple,
    ) -> None:
        rows = composition.rows
        names = {row: row.plugin for row in rows.values() if row.plugin}
        known = {row: plugins[name] for row, name in names.items() if name in plugins}
        super().__init__(rows, known, HOST_SERVICES)
        self._composition, self._plugins, self._catalogue = composition, plugins, catalogue
        self._addable = addable
        fronts = [name for name in self.offers.get((None, "frontend"), ()) if name in self.bindings]
        if len(fronts) > 1:
            self._ambiguous["frontend", tuple(fronts)] = []
        for key, waiting in self.waiting.items():
            self.diagnostics += self._missing(key, waiting)
        self.diagnostics += [self._choose(*clash, rows) for clash, rows in self._ambiguous.items()]

    def _missing(self, key: str, waiting: Sequence[Row]) -> Iterator[Diagnostic]:
        def provides(name: str | None) -> bool:
            return name in self._plugins and key in self._plugins[name or ""].provides

        related = [Related(f"{row.id!r} needs it", row.introduced) for row in waiting[:10]]
        losses = []
        for row in (*self._composition.removed.values(), *self._composition.rows.values()):
            if row.plugin and row.plugin not in self._plugins:
                if provides(nearest(row.plugin, self._plugins)):
                    return  # The misspelt plugin is the one mistake, and is reported.
            elif provides(row.plugin):
                if off := row.disabled_by:
                    losses.append((off, f"disables {row.id!r}"))
            elif any(provides(c.value) for c in row.history(("name",)) if c.value is not MISSING):
                how = "removes" if row.removed else "swaps the plugin of"
                losses.append((row.removed or row.get(("name",))[1], f"{how} {row.id!r}"))
        if losses:
            origin, what = max(losses, key=lambda loss: self._composition.rank(loss[0]))
            yield provider_lost(key, waiting, origin, what, related)
        else:
            message = f"no enabled row in scope provides {key!r}, which {who_needs(waiting)}"
            hint = self._where_to_find(key)
            yield Diagnostic("MISSING_PROVIDER", message, waiting[0].introduced, hint, related[1:])

    def _where_to_find(self, key: str) -> str:
        for plugin in self._plugins.values():
            if key in plugin.provides:
                return f"{plugin.name} provides it: insert a row of that plugin in this scope"
        for plugin in self._catalogue().values():
            if key in plugin.provides:
                bundle = plugin.name.partition("/")[0]
                return f"{plugin.name} provides it: add `{bundle}` to `bundles` in profile.yml"
        for other in self._addable():
            for plugin in other.plugins.values():
                if key in plugin.provides:
                    source = shlex.quote(other.source.folder or other.name)
                    return f"{plugin.name} provides it: run `tackroom bundle add {source}`"
        return suggest(key, (known for _, known in self.offers), "add a bundle that provides it")

    def _choose(self, key: str, names: Sequence[str], consumers: Sequence[Row]) -> Diagnostic:
        rows = [self._composition.rows[name] for name in names[:10]]
        listed = " and ".join(f"{row.id!r} ({row.introduced.layer})" for row in rows)
        hint = f"disable one: `- {{id: {rows[0].id}, disabled: true}}`"
        if consumers:
            hint += f", or choose: `- {{id: {consumers[0].id}, bind: {{{key}: {rows[-1].id}}}}}`"
        related = [Related(f"{row.id!r} provides it", row.introduced) for row in rows[:-1]]
        related += [Related(f"{row.id!r} needs one", row.introduced) for row in consumers[:10]]
        message = f"{key!r} has more than one provider: {listed}"
        return Diagnostic("AMBIGUOUS_PROVIDER", message, rows[-1].introduced, hint, related)


def who_needs(waiting: Sequence[Row]) -> str:
    names = ", ".join(repr(row.id) for row in waiting[:10])
    if len(waiting) > 10:
        names += " and more"
    return f"{names} needs" if len(waiting) == 1 else f"{names} need"


def provider_lost(
    key: str, waiting: Sequence[Row], origin: Origin, what: str, related: Sequence[Related]
) -> Diagnostic:
    """`what` is what the entry at `origin` does to the provider."""
    message = f"{origin.layer} {what}, the last provider of {key!r}, which {who_needs(waiting)}"
    hint = "undo that, add another provider, or disable the rows that need it"
    return Diagnostic("MISSING_PROVIDER", message, origin, hint, related)
