"""The audit and the diff go by what `bundle.yml` declares, and by no name."""

from pathlib import Path

import pytest

from support import REPOSITORY
from tackroom.compiler import audit_profile, diff

SHIPPED = sorted(path.parent.name for path in (REPOSITORY / "bundles").glob("*/bundle.yml"))
FRONT_ENDS = ("acp", "chat", "headless", "web")
RELEASED = Path(__file__).parent.parent / "formats" / "release-0.1.0"
LEVELS = {
    "properties": {
        "level": {"enum": ["low", "middle", "high"], "default": "middle"},
        "open": {"type": "boolean", "default": False},
        "strict": {"type": "boolean", "default": True},
        "budget": {"type": "integer", "default": 5},
        "blocked": {"type": "array", "default": ["rm"]},
        "note": {"type": "string"},
    }
}
SERVERS = """
    - insert:
        - {id: time, name: mcp/stdio, config: {command: time-server}}
        - {id: notes, name: mcp/http, config: {url: "https://notes.example/mcp", server: wiki}}
"""


def audit(project, **options):
    return audit_profile(project.root, home=project.home, **options)


def warnings(project, **options):
    found = audit(project, **options).findings
    return [(d.code, d.origin.layer, d.message) for d in found if d.severity != "note"]


def row_of(project, name):
    [row] = [row for row in audit(project).document["plugins"] if row["id"] == name]
    return row


@pytest.fixture
def in_house(project):
    project.plugin(
        "dlp",
        guard=True,
        widens=["level", "open", "budget"],
        narrows=["strict", "blocked"],
        config=LEVELS,
    )
    return project


def test_a_name_makes_no_row_a_guard(project):
    project.patch("- insert: [{id: permission-faq, name: base/prompt-section, disabled: true}]")
    assert warnings(project) == []


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ("disabled: true", "disables it"),
        ("remove: true", "removes it"),
        ("use: base/retry", "swaps its plugin for base/retry"),
        ("merge: {level: high}", "widens `level` to high"),
        ("merge: {open: true}", "widens `open` to true"),
        ("merge: {budget: 6}", "widens `budget` to 6"),
        ("merge: {strict: false}", "widens `strict` to false"),
        ("merge: {blocked: [dd]}", "takes [rm] out of `blocked`"),
    ],
)
def test_loosening_a_declared_guard_is_found_in_the_lock_alone_too(in_house, entry, said):
    in_house.patch(f"- {{id: dlp, {entry}}}")
    expected = [("LOOSENED_GUARD", "profile", f"'dlp' guards the agent, and profile {said}")]
    assert warnings(in_house) == expected
    in_house.cli("lock")
    alone = audit_profile(in_house.root / "tackroom.lock", home=in_house.home)
    found = [d for d in alone.findings if d.code != "UNLOCKED"]
    assert [(d.code, d.origin.layer, d.message) for d in found] == expected


@pytest.mark.parametrize(
    "entry", ["merge: {level: low, budget: 1, note: x}", "append: {blocked: [dd]}"]
)
def test_narrowing_a_guard_is_no_finding(in_house, entry):
    in_house.patch(f"- {{id: dlp, {entry}}}")
    assert warnings(in_house) == []


def test_going_back_to_the_default_loosens_what_an_earlier_layer_narrowed(in_house):
    in_house.patch("- {id: dlp, merge: {level: low}}")
    found = warnings(in_house, sets=["dlp.config.level=null"])
    assert ("LOOSENED_GUARD", "cli:1") in [(code, layer) for code, layer, _ in found]


@pytest.mark.parametrize(
    ("kind", "schema", "values", "said"),
    [
        ("widens", {"type": "boolean"}, ["true"], "widens `key` to true"),
        ("widens", {"type": "boolean"}, ["true", "null"], None),
        ("narrows", {"type": "boolean"}, ["false"], None),
        ("narrows", {"type": "boolean"}, ["true", "null"], "unsets `key`"),
        ("widens", {"type": "integer"}, ["3"], None),
        ("widens", {"type": "integer"}, ["3", "null"], "unsets `key`"),
        ("widens", {"type": "array", "default": ["a"]}, ["[]", "[a]"], "adds [a] to `key`"),
        ("widens", {"type": "string"}, ["a"], "changes `key` to a, which may allow more"),
        ("widens", {"type": "string"}, ["a", "null"], None),
        ("narrows", {"type": "string"}, ["a"], None),
        ("narrows", {"type": "string"}, ["a", "b"], "changes `key` to b, which may allow more"),
        ("narrows", {"type": "string"}, ["a", "null"], "unsets `key`"),
    ],
)
def test_no_kind_of_value_widens_a_guard_in_silence(project, kind, schema, values, said):
    project.plugin("dlp", guard=True, config={"properties": {"key": schema}}, **{kind: ["key"]})
    project.patch("".join(f"- {{id: dlp, merge: {{key: {value}}}}}\n" for value in values))

    found = [message for code, _, message in warnings(project) if code == "LOOSENED_GUARD"]

    assert found == ([f"'dlp' guards the agent, and profile {said}"] if said else [])


def test_moving_a_guard_into_a_group_is_the_movers_doing(in_house):
    in_house.patch("""
        - {id: dlp, remove: true}
        - insert: [{id: few, group: true, config: [{id: dlp, name: acme/dlp}]}]
    """)
    said = "'dlp' guards the agent, and profile inserts it again, in the group 'few'"
    assert warnings(in_house) == [("LOOSENED_GUARD", "profile", said)]


def test_a_declaration_about_a_key_that_the_config_lacks_is_an_error(project):
    project.plugin("dlp", guard=True, narrows=["bloked"], tools=["dlp_{nme}"], config=LEVELS)
    first, second = project.compile().diagnostics
    assert (first.code, first.hint) == ("UNKNOWN_KEY", "did you mean 'blocked'?")
    assert "`tools` names 'nme'" in second.message


def test_each_layer_is_credited_with_its_own_paths(project):
    project.patch("- {id: sandbox, append: {writable: [/a]}}")
    project.write(project.home / "patch.yml", "- {id: sandbox, append: {writable: [/b, /c]}}")
    late = project.write("late.yml", "- {id: sandbox, append: {writable: [/d]}}")
    said = [message.partition(", and ")[2] for _, _, message in warnings(project, patches=[late])]
    assert said == [
        "profile adds [/a] to `writable`",
        "home adds [/b, /c] to `writable`",
        "cli:1 adds [/d] to `writable`",
    ]


def test_each_layer_is_credited_with_what_it_stops_denying(project):
    project.patch("- {id: approval, merge: {deny: [write, edit, grep]}}")
    sets = ["approval.config.deny=[edit, grep]", "approval.config.deny=[grep]"]
    found = [message for code, _, message in warnings(project, sets=sets) if "GUARD" in code]
    assert [message.partition(", and ")[2] for message in found] == [
        "cli:1 takes [write] out of `deny`",
        "cli:2 takes [edit] out of `deny`",
    ]


def test_asserting_a_list_accepts_every_item(project):
    project.profile(
        "base", "headless", policy={"equals": {"sandbox.config.writable": ["/a", "/b"]}}
    )
    project.patch("- {id: sandbox, append: {writable: [/a]}}")
    late = project.write("late.yml", "- {id: sandbox, append: {writable: [/b]}}")
    report = audit(project, patches=[late], strict=True)
    assert report.ok and [d.code for d in report.findings].count("LOOSENED_GUARD") == 2


@pytest.mark.parametrize(
    ("declared", "deny", "is_found"),
    [
        ({"tools": ["make"]}, "[bash]", True),
        ({}, "['ba*']", True),
        ({"tools": ["make"]}, "[bash, make]", False),
        ({"tools": ["make"]}, "[write]", False),
        ({"tools": ["make"], "commands": False}, "[bash]", False),
    ],
)
def test_a_tool_that_needs_the_sandbox_is_taken_to_run_commands(project, declared, deny, is_found):
    project.plugin("maker", requires={"tools": {}, "sandbox": {}}, **declared)
    project.patch(f"- {{id: approval, merge: {{deny: {deny}}}}}")
    found = [(code, layer) for code, layer, _ in warnings(project)]
    assert found == ([("UNCOVERED_TOOL", "bundle:acme")] if is_found else [])


def test_a_tool_runs_commands_through_its_provider_too(project):
    project.profile("base", "headless", "code")
    project.patch("- {id: approval, merge: {ask: [bash, workflow]}}")
    [(_, _, message)] = warnings(project)
    assert message == "`bash` is held back, but run_code can start processes too"


@pytest.mark.parametrize(
    ("pattern", "flagged"),
    [
        ("mcp__time__*", ["time"]),
        ("mcp__wiki__search", ["notes"]),
        ("mcp__*", ["time", "notes"]),
        ("*search", ["time", "notes"]),
        ("read", []),
    ],
)
def test_an_allowed_pattern_flags_only_the_servers_that_it_can_match(project, pattern, flagged):
    project.profile("base", "headless", "mcp")
    project.patch(f"{SERVERS}    - {{id: approval, merge: {{allow: ['{pattern}']}}}}")
    uncovered = [message for code, _, message in warnings(project) if code == "UNCOVERED_TOOL"]
    assert [message.split("'")[1] for message in uncovered] == flagged
    assert row_of(project, "notes")["tools"] == ["mcp__wiki__*"]


@pytest.mark.parametrize("bundle", [name for name in SHIPPED if name != "base"])
def test_every_shipped_bundle_passes_a_strict_audit(project, bundle):
    beside = [] if bundle in FRONT_ENDS else ["headless"]
    project.profile("base", *beside, *(["code"] if bundle == "presets" else []), bundle)
    assert warnings(project) == []


def test_overriding_a_shipped_bundles_edit_is_no_finding(project):
    project.profile("base", "headless", "code", "presets")
    project.patch("- {id: sessions, merge: {preset: minimal}}")
    assert warnings(project) == []


def test_the_audit_shows_what_commands_can_reach(project):
    assert row_of(project, "tool-bash")["access"] == ["files", "network"]
    assert row_of(project, "tool-write")["access"] == []
    [line] = [line for line in project.cli("audit").stdout.splitlines() if "tool-bash" in line]
    assert line.endswith("commands can read files and use the network")


def test_a_new_dependency_is_in_the_audit_and_is_a_security_change(project):
    project.plugin("page")
    before = project.compile().manifest
    project.plugin("page", dependencies=["jinja2"])
    [change] = [d for d in diff(before, project.compile().manifest) if d.kind == "dependencies"]
    assert (change.subject, change.after, change.security) == ("page", ["jinja2"], True)
    assert row_of(project, "page")["dependencies"] == ["jinja2"]
    for form in ("table", "markdown", "html"):
        assert "jinja2" in project.cli("audit", "--format", form).stdout


def test_a_plugin_that_stops_calling_itself_a_guard_is_a_security_change(in_house):
    before = in_house.compile().manifest
    in_house.plugin("dlp", config=LEVELS)
    changes = diff(before, in_house.compile().manifest)
    assert ("declaration", "dlp: guard", True) in [(d.kind, d.subject, d.security) for d in changes]


def test_another_name_for_the_same_commit_is_no_security_change(project, repository):
    repository.commit({"bundle.yml": "{name: tools, version: 1.0.0}"}, tag="v1")
    project.profile("base", "headless", {"git": repository.url, "rev": "main"})
    before = project.compile().manifest
    project.profile("base", "headless", {"git": repository.url, "rev": "v1"})
    [change] = diff(before, project.compile().manifest)
    assert (change.summary, change.security) == ("rev main -> v1", False)


@pytest.mark.parametrize(
    ("entry", "hint"),
    [
        ("{id: approval, merge: {deny: [Bash]}}", "did you mean 'bash'?"),
        ("{id: approval, merge: {deny: [shell]}}", "did you mean 'bash'?"),
        ("{id: approval, merge: {deny: ['Bash(rm -rf:*)']}}", "did you mean 'bash'?"),
        ("{id: approval, merge: {ask: [tool-bash]}}", "is a row; did you mean 'bash'?"),
        ("{id: approval, merge: {allow: ['mcp__tme__*']}}", "did you mean 'mcp__time__*'?"),
        ("{id: approval, merge: {deny: [mcp__notes__get]}}", "did you mean"),
        ("{id: preset-minimal, append: {keep: [raed]}}", "did you mean 'read'?"),
        ("{id: subagent, merge: {tool_filter: {deny: [wriet]}}}", "did you mean 'write'?"),
    ],
)
def test_a_listed_name_that_matches_no_tool_is_a_warning(project, entry, hint):
    project.profile("base", "headless", "mcp", "code", "presets", "subagents")
    project.patch(f"{SERVERS}    - {entry}")
    [found] = project.compile().diagnostics
    assert (found.code, found.severity, found.origin.line) == ("UNKNOWN_TOOL", "warning", 4)
    assert hint in found.hint


def test_a_list_may_name_tools_that_are_off_or_could_be_added(project):
    project.profile("base", "headless", "mcp", "subagents")
    names = "[bash, shell, web_fetch, subagent, mcp__time__now, 'mcp__*', '*']"
    project.patch(f"""{SERVERS}
    - {{id: tool-bash, disabled: true}}
    - {{id: approval, merge: {{deny: {names}}}}}
    """)
    assert project.compile().diagnostics == []


def test_an_archive_of_0_1_0_is_judged_by_todays_declarations(project):
    archive = RELEASED / "acme-agent.tar.zst"
    sets = ["sandbox.config.writable=[/srv]", "approval.config.deny=[Bash]"]
    report = audit_profile(archive, home=project.home, sets=sets)
    assert {"LOOSENED_GUARD", "UNKNOWN_TOOL"} <= {found.code for found in report.findings}


def test_the_sandbox_of_0_1_0_leaves_the_network_open(project):
    report = audit_profile(RELEASED / "acme-agent.tar.zst", home=project.home)
    [bash] = [row for row in report.document["plugins"] if row["id"] == "tool-bash"]
    assert bash["access"] == ["files", "network"]
