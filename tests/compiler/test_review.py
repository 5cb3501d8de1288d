"""`audit`, `graph`, `diff`, and the formats for CI."""

import json
import shutil

import pytest

SECRET = "sk-0123456789abcdef0123"


@pytest.fixture
def risky(project):
    project.plugin(
        "tickets",
        requires={"tools": {}},
        tools=["tickets"],
        access=["network"],
        config={"additionalProperties": True},
    )
    project.write(
        "bundles/acme/patch.yml",
        """
        - insert: [{id: tickets, name: acme/tickets}]
        - {id: model, merge: {model: cheap}}
    """,
    )
    project.patch("""
        - {id: approval, merge: {allow: [tickets]}}
        - {id: tickets, merge: {limit: 1}}
        - {id: tickets, merge: {limit: 2, note: "</script><img src=x> | @team"}}
        - {id: permissions, merge: {preset: !env [PRESET, read-only]}}
    """)
    return project


def findings(report):
    listed = [found for found in report["findings"] if found["code"] != "UNLOCKED"]
    return {(found["code"], found["layer"], found["line"]) for found in listed}


EXPECTED = {
    ("BUNDLE_EDITS_ROW", "bundle:acme", 2),
    ("UNCOVERED_TOOL", "bundle:acme", 1),
    ("LOOSENED_GUARD", "profile", 1),
    ("OVERRIDDEN_PATCH", "profile", 2),
    ("SECURITY_FROM_ENVIRONMENT", "profile", 4),
}


def test_audit_gives_the_same_for_a_profile_an_archive_and_a_lock_alone(risky):
    report = risky.json("audit")
    [tickets] = [plugin for plugin in report["plugins"] if plugin["id"] == "tickets"]
    assert tickets["introduced_by"] == {
        "layer": "bundle:acme",
        "file": "bundles/acme/patch.yml",
        "line": 1,
    }
    assert [change["layer"] for change in tickets["changed_by"]] == ["profile"]
    assert (tickets["access"], tickets["bundle"]["source"]) == (
        ["network"],
        {"path": "bundles/acme"},
    )
    assert findings(report) == EXPECTED
    risky.cli("audit", "--strict", status=1)

    risky.cli("lock")
    assert findings(risky.json("audit", "-p", risky.cli("build").stdout.strip())) == EXPECTED
    alone = shutil.copy(risky.root / "tackroom.lock", risky.workspace)
    assert findings(risky.json("audit", "-p", alone)) == {
        (code, layer, None) for code, layer, _ in EXPECTED
    }


@pytest.mark.parametrize("distro", ["headless", "review"])
def test_a_shipped_distribution_has_no_findings_but_what_it_leaves_unlocked(project, distro):
    assert not findings(project.json("audit", "-p", distro, "--strict"))


@pytest.mark.parametrize(
    "patch",
    [
        "- {id: permissions, merge: {preset: danger-full-access}}",
        "- {id: approval, disabled: true}",
        "- {id: approval, remove: true}",
        "- {id: sandbox, append: {writable: [/srv]}}",
        "- {id: approval, merge: {deny: [bash]}}\n- {id: approval, merge: {deny: []}}",
    ],
)
def test_each_way_of_loosening_is_found(project, patch):
    project.patch(patch)
    assert "LOOSENED_GUARD" in {code for code, _, _ in findings(project.json("audit"))}


def test_a_lock_alone_is_held_to_a_policy_file(project):
    project.cli("lock", "--set", "model.config.model=other")
    policy = project.write("org.yml", "seal: [model.config.model]")
    report = project.json("audit", "-p", "tackroom.lock", "--policy", policy, status=1)
    assert findings(report) == {("POLICY_VIOLATION", "cli:1", None)}


def test_no_report_prints_a_literal_credential(project):
    project.cli("lock")
    project.patch(f"- {{id: deepseek, merge: {{api_key: {SECRET}}}}}")
    assert ("LITERAL_CREDENTIAL", "profile", 1) in findings(project.json("audit"))
    for command in (["audit"], ["audit", "--format", "html"], ["diff"], ["diff", "--json"]):
        done = project.cli(*command)
        assert SECRET not in done.stdout + done.stderr


def test_graph_prints_mermaid_and_dot(project):
    assert (
        '  "sessions" -> "store" [label="store"];\n'
        in project.cli("graph", "--format", "dot").stdout
    )
    lines = project.cli("graph").stdout.splitlines()
    assert lines[:2] == ["flowchart LR", '  n0["store<br>base/jsonl-store"]']
    assert '  n1 -->|"store"| n0' in lines


def test_diff_compares_by_meaning_with_security_first(risky):
    risky.cli("lock")
    risky.cli("diff", "--exit-code")
    risky.write("bundles/acme/tickets.py", "# new code")
    risky.patch("""
        - {id: tickets, merge: {limit: 3, note: "<b>|@team"}}
        - {id: store, use: base/sqlite-store}
        - {id: model, merge: {provider: anthropic}}
        - {id: tool-grep, remove: true}
        - {id: approval, disabled: true}
    """)
    changes = risky.json("diff", "tackroom.lock", "--exit-code", status=1)["changes"]
    found = {(c["kind"], c["subject"]): (c["security"], c["layer"], c["line"]) for c in changes}
    assert found["disabled", "approval"] == (True, "profile", 5)
    assert found["field", "tickets.config.limit"] == (True, "profile", 1)
    assert found["swapped", "store"] == (False, "profile", 2)
    assert found["removed", "tool-grep"] == (False, "profile", 4)
    assert {("binding", "model: adapter"), ("code", "bundle acme")} <= found.keys()
    assert [c["security"] for c in changes] == sorted(
        (c["security"] for c in changes), reverse=True
    )
    assert r"&lt;b&gt;\|@&#8203;team" in risky.cli("diff", "--format", "markdown").stdout


def test_ci_formats_point_at_files_from_the_repositorys_root(project, repository_at):
    repository_at(project.root.parent)
    project.cli("lock")
    project.patch("# ours\n- {id: model, merge: {model: '50%'}}")
    lines = project.cli("lock", "--check", "--format", "github", status=1).stdout.splitlines()
    assert lines[1].startswith(
        "::error file=profile/patch.yml,line=2,col=23,title=LOCK_DRIFT::field"
    )
    assert "50%25" in lines[1]

    project.patch("- {id: modle, disabled: true}")
    for command in (["check"], ["audit"], ["lock", "--check"]):
        [run] = json.loads(project.cli(*command, "--format", "sarif", status=1).stdout)["runs"]
        [result] = run["results"]
        assert (result["ruleId"], result["level"]) == ("UNKNOWN_ROW", "error")
        assert result["locations"][0]["physicalLocation"] == {
            "artifactLocation": {"uri": "profile/patch.yml"},
            "region": {"startLine": 1, "startColumn": 8},
        }


def test_a_diff_of_long_values_shows_the_part_that_changed(project):
    def patch(word, *more):
        folders = json.dumps([f"/srv/builder/cache/number-{n}" for n in range(5)] + list(more))
        text = f"{'Be careful. ' * 20}{word} push.{' Be brief.' * 20}"
        project.patch(
            f"- {{id: sandbox, merge: {{writable: {folders}}}}}\n"
            f"- {{id: persona, merge: {{text: {text}}}}}"
        )

    patch("Never")
    project.cli("lock")
    patch("Always", "/etc")
    shown = project.cli("diff").stdout
    assert all(part in shown for part in ("+ /etc", "Never push", "Always push"))


def test_equals_accepts_a_loosened_guard_and_a_rival_guard_is_caught(project):
    project.profile("base", policy={"equals": {"permissions.config.preset": "danger-full-access"}})
    accepted = "- {id: permissions, merge: {preset: danger-full-access}}\n"
    project.patch(accepted)
    assert "note[LOOSENED_GUARD]" in project.cli("audit", "--strict").stdout
    rows = "[{id: lax, name: base/permissions}, {id: box, name: base/sandbox}]"
    project.patch(f"{accepted}- insert: [{{id: g, group: true, config: {rows}}}]")
    found = findings(project.json("audit", status=1))
    assert {("POLICY_VIOLATION", "profile", 2), ("LOOSENED_GUARD", "profile", 2)} <= found
