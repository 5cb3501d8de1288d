"""What `outdated` shows."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tackroom.runtime.values import JsonObject

from ..model.versions import is_later
from .results import Results
from .text import count, paint, table

_HEAD = ("NAME", "KIND", "PRESENT", "FITTING", "NEWEST")


class Versions(NamedTuple):
    """`fitting` is the highest within the ranges. What cannot be told, as of a branch, is None."""

    name: str
    present: str
    fitting: str | None
    newest: str | None

    @property
    def is_behind(self) -> bool:
        return any(is_later(other, self.present) for other in (self.fitting, self.newest) if other)


class Outdated(NamedTuple):
    """`packages` are by their environment: `python`, or a program's package."""

    bundles: Sequence[Versions]
    ancestors: Sequence[Versions]
    packages: Mapping[str, Sequence[Versions]]

    def to_json(self) -> JsonObject:
        def fields(each: Versions) -> dict[str, object]:
            return each._asdict() | {"outdated": each.is_behind}

        return {
            "bundles": [*map(fields, self.bundles)],
            "ancestors": [*map(fields, self.ancestors)],
            "packages": [
                fields(each) | {"for": purpose}
                for purpose, listed in self.packages.items()
                for each in listed
            ],
        }

    def by_kind(self) -> list[tuple[str, Versions]]:
        return [
            *(("bundle", each) for each in self.bundles),
            *(("ancestor", each) for each in self.ancestors),
            *((kind, each) for kind, listed in self.packages.items() for each in listed),
        ]


def outdated_text(outdated: Outdated) -> Iterator[str]:
    """Packages are many, so those that are current are only counted."""
    listed = outdated.by_kind()
    shown = [each for each in listed if each[0] not in outdated.packages or each[1].is_behind]
    yield from table((_cells(*each) for each in shown), _HEAD)
    if current := len(listed) - len(shown):
        yield paint(f"and {count(current, 'package')} with no newer version", "dim")


def many_outdated_text(results: Results[Outdated]) -> Iterator[str]:
    """What is behind, once, with the profiles that it reaches."""
    shared = results.share(
        lambda result: result.value.by_kind() if result.value else (), lambda item, _: item
    )
    rows = [
        [*_cells(*item), paint(results.reach(names))] for item, names in shared if item[1].is_behind
    ]
    if rows:
        yield from table(rows, (*_HEAD, "IN"))
    elif results.values:
        yield "Nothing has a newer version."


def _cells(kind: str, versions: Versions) -> list[str]:
    def cell(version: str | None, style: str) -> str:
        return paint(
            version or "-", style if version and is_later(version, versions.present) else "dim"
        )

    fitting, newest = cell(versions.fitting, "good"), cell(versions.newest, "warning")
    return [paint(versions.name, "name"), paint(kind), paint(versions.present), fitting, newest]
