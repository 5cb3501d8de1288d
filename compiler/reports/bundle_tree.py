"""Who brought each bundle: what `bundle list` and `why bundle:NAME` show."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.values import JsonObject

from ..locking.document import bundle_json
from ..model.diagnostics import suggest
from ..model.lock import Asker, Lock, LockedBundle
from ..model.origins import Origin
from .text import paint, paint_layer, table

PREFIX = "bundle:"


class BundleTree(NamedTuple):
    """`origins` are where a layer asks for a bundle, by name and layer. A lock has none."""

    lock: Lock
    origins: Mapping[tuple[str, str], Origin] = {}

    def to_json(self) -> JsonObject:
        return {"bundles": [self.bundle_json(name) for name in self.lock.bundles]}

    def bundle_json(self, name: str) -> JsonObject:
        def asker_json(asker: Asker) -> JsonObject:
            origin = self.origins.get((name, asker.layer))
            place = {"file": origin and origin.source.label, "line": origin and origin.line}
            return {"layer": asker.layer, "version": asker.version or None, **place}

        bundle = self._find(name)
        return {
            **bundle_json(bundle),
            "asked_by": [*map(asker_json, bundle.askers)],
            "needs": [each.name for each, _ in self._asked_by(PREFIX + name)],
        }

    def text(self) -> Iterator[str]:
        """What each profile lists. A bundle's own needs are unfolded once."""
        unfolded: set[str] = set()

        def branch(layer: str, indent: str) -> Iterator[list[str]]:
            for bundle, versions in self._asked_by(layer):
                name, source = indent + paint(bundle.name, "name"), paint(bundle.source.describe())
                yield [name, paint(bundle.version), paint(versions), source]
                if bundle.name not in unfolded:
                    unfolded.add(bundle.name)
                    yield from branch(PREFIX + bundle.name, f"{indent}  ")

        rows = []
        for layer in (*(ancestor.layer for ancestor in self.lock.ancestors), "profile"):
            if listed := list(branch(layer, "  ")):
                rows += [[paint_layer(layer), "", "", ""], *listed]
        yield from table(rows, ("BUNDLE", "VERSION", "RANGE", "SOURCE"))

    def why_text(self, name: str) -> Iterator[str]:
        """Each asker, and under a bundle that needs it, who asks for that one."""
        bundle, unfolded = self._find(name), {name}
        by_layer = {PREFIX + each.name: each for each in self.lock.bundles.values()}

        def askers(asked: LockedBundle, indent: str) -> Iterator[list[str]]:
            for layer, versions in asked.askers:
                origin, author = self.origins.get((asked.name, layer)), by_layer.get(layer)
                words = f"{'needs' if author else 'lists'} {asked.name} {versions}".strip()
                place = origin.place if origin else ""
                yield [indent + paint_layer(layer), paint(place), paint(words)]
                if author and author.name not in unfolded:
                    unfolded.add(author.name)
                    yield from askers(author, f"{indent}  ")

        yield paint(name, "name") + paint(f" {bundle.version} from {bundle.source.describe()}")
        yield from ("", paint("Brought by", "name"), *table(askers(bundle, ""), indent="  "))

    def _asked_by(self, layer: str) -> Iterator[tuple[LockedBundle, str]]:
        for bundle in self.lock.bundles.values():
            yield from ((bundle, each.version) for each in bundle.askers if each.layer == layer)

    def _find(self, name: str) -> LockedBundle:
        if name not in self.lock.bundles:
            message = f"the profile has no bundle {name!r}"
            raise TackroomError("UNKNOWN_BUNDLE", message, suggest(name, self.lock.bundles))
        return self.lock.bundles[name]
