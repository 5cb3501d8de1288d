"""The bindings as a graph: an arrow leads from a row to the row that serves it."""

import json
import re
from collections.abc import Callable, Iterator

from tackroom.runtime.values import JsonObject, printable

from ..passes.outcome import Outcome
from ..passes.rows import Row


def graph_json(outcome: Outcome) -> JsonObject:
    nodes = [
        {"id": row.id, "plugin": row.plugin, "parent": row.group_id}
        for row in outcome.rows.values()
        if not row.disabled_by
    ]
    return {
        "nodes": nodes,
        "edges": [dict(zip(("from", "service", "to"), e, strict=True)) for e in _edges(outcome)],
    }


def mermaid(outcome: Outcome) -> Iterator[str]:
    names = {name: f"n{index}" for index, name in enumerate(outcome.rows)}

    def text(raw: str) -> str:
        return re.sub(r"[^\w /.-]", lambda found: f"#{ord(found[0])};", raw)

    def node(row: Row) -> str:
        if row.is_group:
            return f'subgraph {names[row.id]}["{text(row.id)}"]'
        return f'{names[row.id]}["{text(row.id)}<br>{text(row.plugin or "")}"]'

    yield "flowchart LR"
    yield from _nodes(outcome, node, "end")
    yield from (f'  {names[a]} -->|"{text(key)}"| {names[b]}' for a, key, b in _edges(outcome))


def dot(outcome: Outcome) -> Iterator[str]:
    def text(raw: str) -> str:
        return json.dumps(printable(raw), ensure_ascii=False)

    def node(row: Row) -> str:
        if row.is_group:
            return f"subgraph {text(f'cluster_{row.id}')} {{ label={text(row.id)};"
        label = f"{row.id}\n{row.plugin}"
        return f"{text(row.id)} [label={text(label)}];"

    yield from ("digraph tackroom {", "  rankdir=LR;", "  node [shape=box];")
    yield from _nodes(outcome, node, "}")
    yield from (f"  {text(a)} -> {text(b)} [label={text(key)}];" for a, key, b in _edges(outcome))
    yield "}"


def _nodes(outcome: Outcome, node: Callable[[Row], str], group_end: str) -> Iterator[str]:
    def draw(row: Row, indent: str) -> Iterator[str]:
        if not row.disabled_by:
            yield indent + node(row)
            for child in row.children.values():
                yield from draw(child, indent + "  ")
            if row.is_group:
                yield indent + group_end

    for row in outcome.rows.values():
        yield from draw(row, "  ") if not row.parent else ()


def _edges(outcome: Outcome) -> Iterator[tuple[str, str, str]]:
    for name, needs in outcome.bindings.items():
        for key, providers in needs.items():
            yield from ((name, key, provider) for provider in providers if provider in outcome.rows)
