"""The layers that make an ancestor's rows, as if it had no descendant."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from ..model.layers import Layer
from ..model.stages import Stage
from ..model.values import Map, Seq


def layers_as_left(
    lineage: Sequence[str], layers: Sequence[Layer], ruled: Iterable[str]
) -> list[Layer]:
    """`lineage` names an ancestor's layers, in the order that it gives them.

    It may patch rows that it lacks, or make rules about them: those in `ruled`. Of the other
    layers, only what inserts such a row is taken.
    """
    by_name = {layer.name: layer for layer in layers}
    own = [by_name[name] for name in lineage if name in by_name]
    entries = [entry for layer in own for entry in layer.entries]
    named = {*ruled, *(entry["id"] for entry in entries if "id" in entry)}
    lacking = named - {name for entry in entries for name in _ids(entry.get("insert"))}
    others = [layer for layer in layers if layer.name not in lineage and not layer.is_late]
    borrowed = [_inserting(layer, lacking) for layer in others] if lacking else []
    bundles = [layer for layer in own if layer.stage is Stage.BUNDLE]
    return [*bundles, *(layer for layer in borrowed if layer.entries), *own[len(bundles) :]]


def _inserting(layer: Layer, wanted: Collection[str]) -> Layer:
    entries = Seq()
    for entry, origin in zip(layer.entries, layer.entries.at, strict=True):
        rows = Seq()
        for row in _rows(entry.get("insert")):
            if any(name in wanted for name in (row["id"], *_ids(row.get("config")))):
                rows.add(row, row.at["id"])
        if rows:
            kept = Map()
            for key, value in entry.items():
                kept.put(key, rows if key == "insert" else value, entry.at[key])
            entries.add(kept, origin)
    return Layer(layer.source, entries)


def _rows(listed: object) -> list[Map]:
    rows = listed if isinstance(listed, Seq) else ()
    return [row for row in rows if isinstance(row, Map) and "id" in row]


def _ids(listed: object) -> Iterator[str]:
    """Of a list of rows, and of the rows in its groups."""
    for row in _rows(listed):
        yield row["id"]
        yield from _ids(row.get("config"))
