"""Patch operations, config validation, and the mistakes that people make with them."""

import pytest

SCHEMA = {
    "type": "object",
    "required": ["url"],
    "properties": {
        "url": {"type": "string"},
        "limit": {"type": "integer", "default": 20},
        "fetch": {"type": "boolean", "default": True},
        "roots": {"type": "array", "items": {"type": "string"}, "default": ["first"]},
        "retry": {"type": "object", "properties": {"times": {"type": "integer", "default": 3}}},
    },
}
DEFAULTS = {"limit": 20, "fetch": True, "roots": ["first"]}


@pytest.fixture
def project(project):
    project.profile()
    project.plugin("other", insert=False)
    project.plugin("tickets", config=SCHEMA)
    project.write(
        "bundles/acme/patch.yml",
        "- insert:\n  - {id: tickets, name: acme/tickets, config: {url: u, fetch: false}}",
    )
    return project


def rows(project, patch):
    project.patch(patch)
    return {row["id"]: row for row in project.compile().manifest.document["rows"]}


def faults(project, patch):
    project.patch(patch)
    return project.compile().diagnostics


@pytest.mark.parametrize(
    ("patch", "changes"),
    [
        ("merge: {limit: 5}", {"limit": 5}),
        ("merge: {fetch: null}", {"fetch": True}),
        ("merge: {retry: {}}", {"retry": {"times": 3}}),
        ("merge: {roots: [a]}", {"roots": ["a"]}),
        ("append: {roots: [a]}", {"roots": ["first", "a"]}),
        ("merge: {limit: !env [LIMIT, 7]}", {"limit": {"$env": "LIMIT", "default": 7}}),
        ("merge: {retry: !env RETRY}", {"retry": {"$env": "RETRY"}}),
        ("config: {url: v, fetch: false}", {"url": "v"}),
    ],
)
def test_operations_change_the_config_and_defaults_fill_the_rest(project, patch, changes):
    config = rows(project, f"- {{id: tickets, {patch}}}")["tickets"]["config"]
    assert config == {**DEFAULTS, "url": "u", "fetch": False, **changes}


def test_a_reference_is_one_atom_to_merge(project):
    patch = "- {id: tickets, merge: {retry: !env R}}\n- {id: tickets, merge: {retry: {times: 1}}}"
    assert rows(project, patch)["tickets"]["config"]["retry"] == {"times": 1}


def test_use_swaps_the_plugin_and_starts_with_an_empty_config(project):
    row = rows(project, "- {id: tickets, use: acme/other}")["tickets"]
    assert (row["plugin"], row["config"]) == ("acme/other", {})


def test_groups_take_inserts_and_pass_on_disabled_and_remove(project):
    group = """
        - insert: [{id: g, group: true, config: [{id: a, name: acme/other}]}]
        - {id: g, insert: [{id: b, name: acme/other}]}
    """
    found = rows(project, group + "    - {id: g, disabled: true}")
    assert [(r["id"], r["parent"], r["disabled"]) for r in found.values()][1:] == [
        ("g", None, True),
        ("a", "g", True),
        ("b", "g", True),
    ]
    assert list(rows(project, group + "    - {id: g, remove: true}")) == ["tickets"]
    [problem] = faults(project, group + "    - {id: g, merge: {x: 1}}")
    assert "own ids" in problem.hint


def test_a_patch_that_outlives_its_row_fails_unless_optional(project):
    [problem] = faults(project, "- {id: tikets, disabled: true}")
    assert (problem.code, str(problem.origin)) == ("UNKNOWN_ROW", "patch.yml:1")
    assert problem.hint == "did you mean 'tickets'?"
    assert not faults(project, "- {id: legacy, remove: true, optional: true}")


def test_an_id_inserted_twice_gives_both_places_and_suggests_an_entry(project):
    [problem] = faults(project, "- insert: [{id: tickets, name: acme/other}]")
    assert (problem.code, str(problem.origin)) == ("DUPLICATE_ROW", "patch.yml:1")
    assert str(problem.related[0].origin) == "bundles/acme/patch.yml:2"
    assert "{id: tickets, merge:" in problem.hint


def test_name_guards_an_entry(project):
    [problem] = faults(project, "- {id: tickets, name: acme/other, disabled: true}")
    assert problem.code == "NAME_MISMATCH"
    assert "use: acme/other" in problem.hint


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("acme/tikets", "did you mean 'acme/tickets'?"),
        ("other", "did you mean 'acme/other'?"),
        ("base/loop", "add `base` to `bundles` in profile.yml"),
    ],
)
def test_an_unknown_plugin_gets_the_nearest_or_its_bundle(project, name, hint):
    [problem] = faults(project, f"- insert: [{{id: new, name: {name}}}]")
    assert (problem.code, problem.hint) == ("UNKNOWN_PLUGIN", hint)


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ("merge: {limt: 5}", "did you mean 'limit'?"),
        ("merge: {retry: {time: 1}}", "did you mean 'times'?"),
        ("merge: {limit: '5'}", "without quotes"),
        ("merge: {url: null}", "took it out"),
        ("append: {roots: [3]}", "put it in quotes"),
        ("append: {url: [a]}", "use `merge`"),
        ("merge: {limit: !env [LIMIT, many]}", "digits"),
    ],
)
def test_a_bad_config_points_at_the_layer_that_wrote_it(project, entry, said):
    project.write(project.home / "patch.yml", "- {id: tickets, merge: {fetch: true}}")
    [problem] = faults(project, f"# ours\n- {{id: tickets, {entry}}}")
    assert (problem.code, str(problem.origin)) == ("INVALID_CONFIG", "patch.yml:2")
    assert said in problem.hint


def test_unknown_keys_are_found_through_refs_and_combinators(project):
    base = {"properties": {"a": {"type": "integer", "default": 1}}}
    schema = {"$defs": {"base": base}, "allOf": [{"$ref": "#/$defs/base"}], "properties": {"b": {}}}
    project.plugin("tickets", config=schema)
    assert rows(project, "- {id: tickets, merge: {b: 2}}")["tickets"]["config"] == {"a": 1, "b": 2}
    [problem] = faults(project, "- {id: tickets, merge: {c: 2}}")
    assert "no key 'c'" in problem.message


def test_a_partial_config_warns_with_the_old_and_the_effective_value(project):
    [problem] = faults(project, "- {id: tickets, config: {url: v}}")
    assert (problem.code, problem.severity) == ("DROPPED_KEYS", "warning")
    assert "fetch (was false, now true)" in problem.message
    assert "`merge`" in problem.hint
    project.cli("check")
    project.cli("check", "--strict", status=1)


def test_a_dropped_list_is_spelt_out(project):
    project.profile("base")
    project.patch("[{id: approval, merge: {deny: [bash]}}, {id: approval, config: {ask: []}}]")
    [problem] = project.compile().diagnostics
    assert 'deny (was ["bash"], now [])' in problem.message


def test_every_mistake_is_reported_in_one_run(project):
    project.plugin("needy", requires={"nothing": {}})
    project.patch("""
        - {id: tickets, merge: {url: u, limit: many}}
        - {id: tikets, disabled: true}
        - {id: tickets, disable: true}
        - insert: [{id: x, name: acme/nope}, {id: x, name: acme/other}]
    """)
    found = project.json("check", status=1)["diagnostics"]
    assert {d["code"] for d in found} == {
        "INVALID_CONFIG",
        "UNKNOWN_ROW",
        "UNKNOWN_KEY",
        "UNKNOWN_PLUGIN",
        "DUPLICATE_ROW",
        "MISSING_PROVIDER",
    }
    assert all(d["file"] and d["line"] and d["column"] and d["hint"] for d in found)


def test_defaults_and_reference_types_follow_less_common_keywords(project):
    inner = {"$anchor": "inner", "properties": {"n": {"type": "integer", "default": 1}}}
    schema = {
        "$defs": {"inner": inner},
        "properties": {
            "maybe": {"anyOf": [{"type": "null"}, {"$ref": "#inner"}]},
            "pair": {"prefixItems": [{"type": "integer"}]},
        },
        "patternProperties": {"^x": {"$ref": "#/$defs/inner"}},
        "dependentSchemas": {"pair": {"properties": {"extra": {}}}},
    }
    project.plugin("tickets", config=schema)
    config = "{maybe: {}, x1: {}, x2: {n: !env N}, pair: [!env N], extra: 1}"
    row = rows(project, f"- {{id: tickets, config: {config}}}")["tickets"]
    assert row["config"]["maybe"] == row["config"]["x1"] == {"n": 1}
    assert row["reference_schemas"] == {
        f: {"type": "integer"} for f in ("config.x2.n", "config.pair[0]")
    }


def test_defaults_that_multiply_are_refused(project):
    def level(n):
        return {"properties": {key: {"$ref": f"#/$defs/d{n + 1}", "default": {}} for key in "ab"}}

    definitions = {f"d{n}": level(n) for n in range(1, 40)} | {"d40": {}}
    project.plugin("tickets", config={"$defs": definitions, **level(0)})
    assert "expand past" in faults(project, "")[0].message
