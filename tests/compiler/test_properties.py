"""Seeded properties of composing, and of the limits on input."""

import copy
import json
import tempfile
import tracemalloc
from pathlib import Path

import jsonschema
from hypothesis import given, settings
from hypothesis import strategies as st

from support import Project
from tackroom.compiler.locking.replay import outcome_of
from tackroom.compiler.model.values import MISSING
from tackroom.runtime import Validator

KEYS = st.sampled_from("abc")
SCALARS = st.integers(0, 3) | st.booleans() | st.sampled_from(["x", "y"]) | st.none()
VALUES = st.recursive(
    SCALARS | st.lists(st.integers(0, 3), max_size=2),
    lambda inner: st.dictionaries(KEYS, inner),
    max_leaves=6,
)
ENTRIES = st.tuples(
    st.sampled_from(["config", "merge"]), st.dictionaries(KEYS, VALUES)
) | st.tuples(
    st.just("append"), st.fixed_dictionaries({"list": st.lists(st.integers(0, 3), max_size=2)})
)


def merged(target, patch):
    """RFC 7386, as its own pseudocode has it."""
    if not isinstance(patch, dict):
        return patch
    target = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            target.pop(key, None)
        else:
            target[key] = merged(target.get(key), value)
    return target


def fields(value, path):
    yield path, value
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from fields(item, (*path, step))


def new_project(folder):
    project = Project(Path(folder))
    project.profile()
    project.plugin(
        "row", config={"additionalProperties": True, "properties": {"a": {"default": 9}}}
    )
    return project


@settings(max_examples=80)
@given(st.lists(st.lists(ENTRIES, max_size=3), min_size=3, max_size=3))
def test_each_fields_last_origin_holds_its_final_value(layers):
    with tempfile.TemporaryDirectory() as folder:
        project = new_project(folder)
        paths = [project.root / "patch.yml", project.home / "patch.yml", project.root / "cli.yml"]
        expected, after = {}, {}
        for name, path, entries in zip(("profile", "home", "cli:1"), paths, layers, strict=True):
            path.write_text("".join(f"- {json.dumps({'id': 'row', op: v})}\n" for op, v in entries))
            for line, (op, value) in enumerate(entries, 1):
                if op == "append":
                    expected = {**expected, "list": expected.get("list", []) + value["list"]}
                else:
                    expected = value if op == "config" else merged(expected, value)
                after[name, line] = copy.deepcopy(expected)
        compiled = project.compile(patches=paths[2:])

    row, replayed = compiled.outcome.rows["row"], outcome_of(compiled.lock).rows["row"]
    assert compiled.manifest.rows["row"].config == {"a": 9, **expected}
    for path, value in list(fields({"a": 9, **expected}, ("config",)))[1:]:
        last = row.history(path)[-1]
        assert last.value is not MISSING
        assert json.dumps(last.value, sort_keys=True) == json.dumps(value, sort_keys=True)
        assert last.origin == row.get(path)[1]
        assert replayed.history(path)[-1].origin.layer == last.origin.layer
        if last.op != "default":
            assert (
                dict(fields(after[last.origin.layer, last.origin.line], ("config",)))[path] == value
            )


def refusal(text):
    with tempfile.TemporaryDirectory() as folder:
        project = new_project(folder)
        project.patch(text)
        tracemalloc.start()
        try:
            found = project.compile().diagnostics
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    # The reader's own buffer for one file is 16 MiB. Any expansion here would be far larger.
    assert peak < 40 * 2**20
    return [problem.code for problem in found]


@settings(max_examples=15)
@given(st.integers(101, 50_000), st.sampled_from([("[", "]"), ("{a: ", "}")]))
def test_deep_nesting_is_refused(depth, brackets):
    nested = brackets[0] * depth + "1" + brackets[1] * depth
    assert refusal(f"- {{id: row, config: {{a: {nested}}}}}") == ["SYNTAX"]


@settings(max_examples=15)
@given(st.integers(2, 12), st.integers(21, 60), st.sampled_from(["[{}]", "{{<<: [{}]}}"]))
def test_an_alias_bomb_is_refused(width, levels, shape):
    lines = [
        f"    k{n}: &k{n} " + shape.format(", ".join([f"*k{n - 1}"] * width))
        for n in range(1, levels)
    ]
    assert refusal("\n".join(["- id: row", "  config:", "    k0: &k0 {a: 1}", *lines])) == [
        "SYNTAX"
    ]


def test_depth_and_bulk_that_only_aliases_add_are_refused():
    chain = "".join(f"    k{n}: &k{n} [*k{n - 1}]\n" for n in range(1, 200))
    assert refusal(f"- id: row\n  config:\n    k0: &k0 1\n{chain}") == ["SYNTAX"]
    many = ", ".join(["*big"] * 1000)
    assert refusal(f"- {{id: row, config: {{a: &big {'x' * 2**20}, b: [{many}]}}}}") == ["SYNTAX"]


TYPES = st.sampled_from(["string", "integer", "number", "boolean", "null", "array", "object"])
SCHEMAS = st.recursive(
    st.booleans()
    | st.fixed_dictionaries(
        {},
        optional={
            "type": TYPES | st.lists(TYPES, min_size=1, max_size=2, unique=True),
            "enum": st.lists(SCALARS, max_size=3),
            "minimum": st.integers(0, 2),
            "maxItems": st.integers(0, 2),
            "pattern": st.just("^x"),
            "required": st.lists(KEYS, max_size=2, unique=True),
        },
    ),
    lambda inner: st.fixed_dictionaries(
        {},
        optional={
            "properties": st.dictionaries(KEYS, inner),
            "additionalProperties": inner,
            "items": inner,
            "anyOf": st.lists(inner, min_size=1, max_size=2),
        },
    ),
    max_leaves=4,
)


@settings(max_examples=300)
@given(SCHEMAS, VALUES | st.sampled_from([1.0, 0.5]))
def test_the_fast_validator_agrees_with_jsonschema(schema, value):
    schema = {"anyOf": [schema]}
    assert (not Validator(schema).faults(value)) == jsonschema.Draft202012Validator(
        schema
    ).is_valid(value)
