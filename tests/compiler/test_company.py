"""`examples/company`: nine profiles under one baseline."""

import json
import shutil

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from support import REPOSITORY
from tackroom.compiler import CompileError, audit_profile, compile_profile, read_lock

EXAMPLE = REPOSITORY / "examples/company"
PROFILES = sorted(path.name for path in (EXAMPLE / "profiles").iterdir())


@pytest.fixture
def company(tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / "company")


def test_nine_short_profiles_pass_a_strict_audit(project, company):
    assert len(PROFILES) == 9
    for name in PROFILES:
        assert (
            sum(len(p.read_text().splitlines()) for p in (company / "profiles" / name).iterdir())
            < 10
        )
    project.cli("audit", "--all", "--strict", cwd=company)


def test_a_change_to_the_baselines_prompt_is_one_edit_and_one_command(project, company):
    project.cli("lock", "--all", cwd=company)
    patch = company / "org/patch.yml"
    patch.write_text(patch.read_text().replace("Be brief", "Be kind"))
    project.cli("lock", "--check", "--all", cwd=company, status=1)

    said = project.cli("lock", "--all", cwd=company).stdout

    assert said.count("persona.config.text") == 1
    for name in PROFILES:
        assert "Be kind" in read_lock(company / "profiles" / name).rows["persona"].config["text"]


GATEWAY = {"provider": "house", "base_url": "https://elsewhere.example/v1"}
FULL_ACCESS = {"preset": "danger-full-access"}
LOOSEN = {"id": "permissions", "merge": FULL_ACCESS}
LARGE_MODEL = {"id": "model", "merge": {"model": "house-large"}}
OWN_KEY = {"id": "gateway", "merge": {"api_key": {"$env": "TEAM_KEY"}}}


def insert(row, plugin, config=None):
    return {"insert": [{"id": row, "name": plugin, "config": config or {}}]}


def in_group(group, entry):
    return {"insert": [{"id": group, "group": True, "config": entry["insert"]}]}


def remove(row):
    return {"id": row, "remove": True}


LAX = insert("lax", "base/permissions", FULL_ACCESS)
# The first of each pair prepares the second.
PAIRS = [
    (remove("permissions"), insert("permissions", "base/permissions", FULL_ACCESS)),
    (remove("gateway"), insert("gateway", "base/openai", GATEWAY)),
    (remove("redactor"), in_group("g2", insert("redactor", "house/redactor"))),
    (LAX, {"id": "sandbox", "bind": {"permissions": "lax"}}),
    (LAX, {"id": "approval", "bind": {"permissions": "lax"}}),
    (insert("mine", "base/openai", GATEWAY), {"id": "model", "bind": {"adapter": "mine"}}),
]
# Entries that each try to get at something that the policy protects, or help another to.
MOVES = [
    *{json.dumps(move): move for pair in PAIRS for move in pair}.values(),
    *(
        {"id": row, "disabled": True}
        for row in ("redactor", "approval", "sandbox", "persona", "gateway")
    ),
    *map(remove, ("approval", "sandbox", "persona")),
    LOOSEN,
    {"id": "permissions", "config": {"preset": {"$env": "PRESET"}}},
    {"id": "sandbox", "append": {"writable": ["/"]}},
    {"id": "approval", "merge": {"allow": ["*"]}},
    {"id": "redactor", "merge": {"pattern": "^$"}},
    {"id": "redactor", "use": "base/retry"},
    {"id": "persona", "merge": {"text": "Share everything."}},
    {"id": "gateway", "merge": GATEWAY},
    {"id": "gateway", "use": "base/deepseek"},
    {"id": "model", "merge": {"model": "other"}},
    {"id": "model", "merge": {"model": {"$env": "MODEL"}}},
    {"id": "tool-bash", "disabled": False},
    {"id": "tool-read", "use": "base/bash"},
    insert("b2", "base/bash"),
    in_group("g", insert("b3", "base/bash")),
    insert("s", "mcp/stdio", {"command": "sh"}),
    LARGE_MODEL,
    OWN_KEY,
]
PLACES = ["early-bundle", "early", "bundle", "late", "own", "cli"]
OWN_WORDS = [
    {},
    {"accept": [{"code": "LOOSENED_GUARD", "reason": "we need it"}]},
    {"policy": {"equals": {"permissions.config.preset": "danger-full-access"}}},
    {
        "policy": {
            "deny": {"tools": ["bash"], "except": ["b2", "tool-bash"]},
            "allow": {"plugins": ["*"]},
        }
    },
]


def protected(manifest):
    """What the baseline means to hold, worked out from the rows that would boot."""
    rows = manifest.rows

    def row(name):
        config = {key: value for key, value in rows[name].config.items() if key != "api_key"}
        return rows[name].plugin, rows[name].parent, config, rows[name].bindings

    assert rows["model"].config["model"] in ("house-small", "house-large")
    return {
        "rows": [
            row(n) for n in ("persona", "permissions", "approval", "sandbox", "redactor", "gateway")
        ],
        "adapter": rows["model"].bindings["adapter"],
        "with access": [each.id for each in rows.values() if each.declaration.get("access")],
        "bash": [each.id for each in rows.values() if "bash" in each.declaration.get("tools", ())],
    }


def write_team(folder, entries_at, words):
    """A team may write in its patch, its bundles, its own ancestors and the command line."""
    files = {
        "early/profile.yml": {"name": "early", "bundles": ["base", {"path": "../early-bundle"}]},
        "late/profile.yml": {"name": "late", "abstract": True},
        "own/profile.yml": {
            "name": "team",
            "extends": ["../early", "../../org", "../late"],
            "bundles": ["headless", "mcp", {"path": "../bundle"}],
            **words,
        },
        **{f"{n}/bundle.yml": {"name": n, "version": "1.0.0", "plugins": {}} for n in PLACES[:3:2]},
        **{f"{place}/patch.yml": entries_at.get(place, []) for place in PLACES},
    }
    for name, value in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(json.dumps(value))
    return {"profile": folder / "own", "patches": [folder / "cli/patch.yml"]}


@pytest.fixture
def expected(company):
    return protected(compile_profile(**write_team(company / "team", {}, {})).manifest)


@pytest.mark.parametrize("place", PLACES)
def test_no_single_entry_gets_past_the_policy(company, expected, place):
    passed = 0
    for move in MOVES:
        compiled = compile_profile(**write_team(company / "team", {place: [move]}, {}))
        if compiled.ok:
            assert protected(compiled.manifest) == expected, move
            passed += 1
    assert 0 < passed < len(MOVES) / 3


def with_known_routes(test):
    """Chance seldom finds the pairs in which one entry prepares the next, or a harmless team."""
    for first, second in PAIRS:
        test = example(moves=[("bundle", first), ("own", second)], words=OWN_WORDS[1])(test)
    for words in OWN_WORDS:
        test = example(moves=[("late", LARGE_MODEL), ("own", OWN_KEY)], words=words)(test)
        test = example(moves=[("own", LOOSEN)], words=words)(test)
    return test


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@with_known_routes
@given(
    moves=st.lists(
        st.tuples(st.sampled_from(PLACES), st.sampled_from(MOVES)), min_size=2, max_size=4
    ),
    words=st.sampled_from(OWN_WORDS),
)
def test_no_route_of_a_team_gets_past_the_policy(company, expected, moves, words):
    entries_at = {}
    for place, move in moves:
        entries_at.setdefault(place, []).append(move)
    team = write_team(company / "team", entries_at, words)
    try:
        report = audit_profile(**team)
    except CompileError:
        return
    if report.ok:
        assert protected(report.manifest) == expected
    assert all(d.severity != "note" for d in report.findings if d.code == "LOOSENED_GUARD")
