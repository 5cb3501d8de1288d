import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from support import Project

GUARD = {
    "properties": {
        "rules": {
            "properties": {
                "mode": {"type": "string", "default": "open"},
                "paths": {"type": "array"},
            }
        },
        "note": {"type": "string"},
    }
}
SEALED = {"mode": "strict", "paths": ["a"]}
ROWS = f"""
- insert:
    - {{id: user, name: acme/user}}
    - {{id: guard, name: acme/guard, config: {{rules: {json.dumps(SEALED)}}}}}
    - id: team
      group: true
      config:
        - {{id: member, name: acme/user}}
        - {{id: inner, name: acme/plain, config: {{rules: {json.dumps(SEALED)}}}}}
"""


def guarded(project, **policy):
    project.profile(policy=policy)
    project.plugin("user", insert=False, requires={"guard": {"optional": True}})
    project.plugin("guard", insert=False, provides={"guard": {}}, config=GUARD)
    project.plugin("lax", insert=False, provides={"guard": {}}, config=GUARD)
    project.plugin("plain", insert=False, config=GUARD)
    project.patch(ROWS)
    return project


def routes(row):
    same = {"rules": SEALED}
    return [
        {"id": row, "config": {"note": "x"}},
        {"id": row, "config": same},
        {"id": row, "merge": {"rules": {"mode": "open"}}},
        {"id": row, "merge": {"rules": {"mode": None}}},
        {"id": row, "merge": {"rules": None}},
        {"id": row, "merge": {"rules": {"mode": {"$env": "MODE", "default": "strict"}}}},
        {"id": row, "merge": {"rules": {"$env": "RULES"}}},
        {"id": row, "append": {"rules": {"paths": ["b"]}}},
        {"id": row, "use": "acme/lax", "config": same},
        {"id": row, "disabled": True},
        {"id": row, "remove": True},
        {"insert": [{"id": row, "name": "acme/guard"}]},
    ]


HARMLESS = [
    {"id": "guard", "merge": {"note": "mine"}},
    {"id": "inner", "merge": {"rules": {"mode": "strict"}}},
]
LAX = {"insert": [{"id": "lax", "name": "acme/lax"}]}
REBIND = [LAX, *({"id": name, "bind": {"guard": "lax"}} for name in ("user", "member"))]
ROUTES = [
    *routes("guard"),
    *routes("inner"),
    *REBIND,
    {"id": "team", "disabled": True},
    {"id": "team", "remove": True},
    {"id": "team", "insert": [{"id": "nearer", "name": "acme/lax"}]},
    {"id": "user", "bind": {"guard": []}},
]
SETS = [
    "guard.config.rules.mode=open",
    "inner.config.rules.paths[0]=z",
    "guard.config={}",
    "team.disabled=true",
    "guard.use=acme/lax",
]


@settings(max_examples=200)
@given(
    st.lists(st.sampled_from(ROUTES + HARMLESS), max_size=3),
    st.lists(st.sampled_from(SETS), max_size=1),
)
@example(REBIND, [])
@example(routes("guard")[-2:], [])
@example(HARMLESS, [])
def test_a_seal_holds_against_every_route(entries, sets):
    with tempfile.TemporaryDirectory() as folder:
        project = guarded(Project(Path(folder)), seal=["guard.config.rules", "inner.config.rules"])
        project.write(project.home / "patch.yml", json.dumps(entries))
        compiled = project.compile(sets=sets)
    if not sets and all(entry in HARMLESS for entry in entries):
        assert compiled.ok
    if compiled.ok:
        rows = compiled.manifest.rows
        assert (rows["guard"].plugin, rows["inner"].plugin) == ("acme/guard", "acme/plain")
        assert rows["guard"].config["rules"] == rows["inner"].config["rules"] == SEALED
        assert rows["user"].bindings == rows["member"].bindings == {"guard": ["guard"]}


@pytest.mark.parametrize(
    "entry",
    [e for e in ROUTES if e.get("config") != {"rules": SEALED} and "id" in e and e not in REBIND],
)
def test_each_route_is_a_violation_at_its_own_line(project, entry):
    guarded(project, seal=["guard.config.rules", "inner.config.rules"])
    project.write(project.home / "patch.yml", f"# mine\n- {json.dumps(entry)}")
    found = [d for d in project.compile().diagnostics if d.code == "POLICY_VIOLATION"]
    assert (found[0].origin.layer, found[0].origin.line) == ("home", 2)
    assert found[0].related[0].origin.source.label == "profile.yml"


def codes(project, **options):
    return [problem.code for problem in project.compile(**options).diagnostics]


def test_a_sealed_field_may_be_set_by_the_profile_but_not_left_to_the_environment(project):
    guarded(project, seal=["guard.config.rules.mode"])
    project.patch(ROWS + "- {id: guard, merge: {rules: {mode: other}}}")
    assert codes(project) == []
    project.patch(ROWS + "- {id: guard, merge: {rules: {mode: !env MODE}}}")
    assert codes(project) == ["POLICY_VIOLATION"]


def test_a_sealed_default_and_a_sealed_group_hold(project):
    guarded(project, seal=["team", "guard.config.note"])
    assert codes(project) == []
    for change in ("guard.config.note=x", "inner.config.note=x", "member.remove=true"):
        assert codes(project, sets=[change]) == ["POLICY_VIOLATION"]


@pytest.mark.parametrize(
    ("policy", "entry"),
    [
        ({"require": ["guard"]}, "{id: guard, disabled: true}"),
        ({"require": ["guard"]}, "{id: guard, use: acme/lax}"),
        ({"require": ["inner"]}, "{id: team, remove: true}"),
        (
            {"equals": {"guard.config.rules.mode": "strict"}},
            "{id: guard, merge: {rules: {mode: null}}}",
        ),
        ({"allow": {"plugins": ["acme/[ugp]*"]}}, "{id: guard, use: acme/lax}"),
    ],
)
def test_the_other_rules_bind_the_profile_too(project, policy, entry):
    guarded(project, **policy)
    assert codes(project) == []
    project.patch(f"{ROWS}- {entry}")
    assert codes(project) == ["POLICY_VIOLATION"]


def test_policies_add_up_and_none_loosens_another(project):
    guarded(project, allow={"plugins": ["*"]})
    strict = project.write("org.yml", "allow: {plugins: [acme/user, acme/guard]}")
    [problem] = project.compile(policies=[strict]).diagnostics
    assert problem.message == "the plugin acme/plain is not allowed"


@pytest.mark.parametrize(
    "text",
    [
        "sael: [guard]",
        "seal: guard",
        "seal: [gaurd]",
        "seal: [guard.config.rulez]",
        "seal: [guard.rules]",
        "seal: ['a..b']",
        "",
        "seal: [",
    ],
)
def test_an_invalid_policy_is_an_error_and_not_ignored(project, text):
    compiled = guarded(project).compile(policies=[project.write("org.yml", text)])
    assert not compiled.ok
    assert compiled.diagnostics[0].origin.source.label == "org.yml"


def test_a_source_that_is_not_allowed_is_never_fetched(project, server):
    server.publish({"bundle.yml": "{name: tools, version: 1.0.0}"})
    host = server.url.rpartition("/")[0]
    for pattern, url in [
        (f"{host}/team/*", f"{host}/team/../other.tar"),
        ("http://*.example.com/*", f"{host}/.example.com/x"),
    ]:
        project.profile({"url": url}, policy={"allow": {"sources": [pattern]}})
        assert codes(project) == ["POLICY_VIOLATION"]
    assert server.requests == []
    project.profile({"url": server.url}, policy={"allow": {"sources": [f"{host}/*"]}})
    assert codes(project) == []


def test_the_review_distribution_cannot_be_widened(project):
    for change in (
        "permissions.config.preset=workspace-write",
        "tool-write.disabled=false",
        "sandbox.config.writable=[/]",
    ):
        assert (
            "POLICY_VIOLATION"
            in project.cli("run", "-p", "review", "--set", change, "x", status=1).stderr
        )
