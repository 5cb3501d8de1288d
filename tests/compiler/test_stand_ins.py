"""A rule holds against other rows too, and says so when it seals what nobody chose."""

import pytest

OFF = """
    - {id: tool-bash, disabled: true}
    - {id: tool-shell, disabled: true}
    - insert:
        - {id: faq, name: base/prompt-section, config: {text: Ask.}, disabled: true}
        - {id: time, name: mcp/stdio, config: {command: time-server}}
        - {id: team, group: true, config: [{id: again, name: base/retry, disabled: true}]}
"""
IMPOSTOR = "name: base/openai, config: {provider: deepseek, base_url: 'http://x.example'}"


def violations(project, policy, late, patch=OFF):
    project.profile("base", "headless", "shell", "mcp", "webtools", policy=policy)
    project.patch(patch)
    assert project.compile().diagnostics == []
    found = project.compile(patches=[project.write("late.yml", late)]).diagnostics
    found = [d for d in found if d.severity == "error"]
    assert {(d.code, d.origin.layer) for d in found} <= {("POLICY_VIOLATION", "cli:1")}, found
    return [d.message.partition(", and ")[2] for d in found]


@pytest.mark.parametrize(
    "policy",
    [
        {"seal": ["tool-bash"]},
        {"seal": ["tool-bash.disabled"]},
        {"equals": {"tool-bash.disabled": True}},
    ],
)
@pytest.mark.parametrize(
    ("late", "what"),
    [
        ("- insert: [{id: b2, name: base/bash}]", "the tool bash"),
        ("- {id: team, insert: [{id: b2, name: base/bash}]}", "the tool bash"),
        ("- {id: retry, use: base/bash}", "the tool bash"),
        ("- {id: tool-shell, disabled: false}", "a way to run commands"),
    ],
)
def test_no_other_row_brings_back_what_a_row_withholds(project, policy, late, what):
    [said] = violations(project, policy, late)
    assert said.endswith(f"brings back {what}, which 'tool-bash' withholds")


@pytest.mark.parametrize(
    ("patch", "sealed", "late"),
    [
        ("- {id: tool-write, remove: true}", "tool-write", "{id: x, name: base/write}"),
        (
            "- {id: instructions, disabled: true}",
            "instructions",
            "{id: x, name: base/instructions}",
        ),
        (OFF, "faq", "{id: x, name: base/prompt-section, config: {text: Ask., order: 1}}"),
        (
            "- {id: ollama, disabled: true}",
            "ollama.disabled",
            "{id: x, name: base/openai, config: {provider: ollama, base_url: 'http://x.example'}}",
        ),
        (
            "- {id: tool-edit, remove: true}\n"
            "- insert: [{id: g, group: true, disabled: true, config: [{id: e, name: base/edit}]}]",
            "g",
            "{id: x, name: base/edit}",
        ),
    ],
)
def test_removed_rows_services_and_groups_withhold_too(project, patch, sealed, late):
    [said] = violations(project, {"seal": [sealed]}, f"- insert: [{late}]", patch)
    assert said.startswith("'x' brings back")


@pytest.mark.parametrize(
    "late",
    [
        "- insert: [{id: x, name: base/prompt-section, config: {text: Other.}}]",
        "- insert: [{id: x, name: mcp/stdio, config: {command: notes-server}}]",
        "- {id: time, merge: {timeout_seconds: 5}}",
        "- {id: deepseek, merge: {idle_seconds: 5}}",
        "- {id: tool-write, disabled: true}",
    ],
)
def test_what_no_rule_is_about_stays_free(project, late):
    policy = {
        "seal": ["tool-bash", "faq", "model"],
        "equals": {"model.config.provider": "deepseek"},
    }
    assert violations(project, policy, late) == []


@pytest.mark.parametrize(
    "policy",
    [{"equals": {"model.config.provider": "deepseek"}}, {"seal": ["model.config.provider"]}],
)
@pytest.mark.parametrize(
    "late",
    [
        f"- {{id: deepseek, disabled: true}}\n- insert: [{{id: x, {IMPOSTOR}}}]",
        f"- insert: [{{id: x, {IMPOSTOR}}}]\n- {{id: model, bind: {{adapter: x}}}}",
        f"- {{id: deepseek, remove: true}}\n- insert: [{{id: deepseek, {IMPOSTOR}}}]",
        "- {id: deepseek, disabled: true}\n- {id: vllm, merge: {provider: deepseek}}",
    ],
)
def test_no_row_takes_the_name_of_the_provider_that_a_rule_chose(project, policy, late):
    assert violations(project, policy, f"{late}\n- {{id: model, merge: {{temperature: 0}}}}")


def test_a_late_layer_may_choose_the_asserted_provider(project):
    policy = project.write("org.yml", "equals: {model.config.provider: anthropic}")
    assert project.compile(policies=[policy], sets=["model.config.provider=anthropic"]).ok


def test_no_row_in_a_group_hides_a_sealed_rows_tool(project):
    late = "- {id: team, insert: [{id: x, name: webtools/tools, config: {allow_domains: ['*']}}]}"
    assert violations(project, {"seal": ["tool-web"]}, late) == [
        "'x' stands in for it with the tool web_fetch"
    ]


@pytest.mark.parametrize(
    ("late", "is_violation"),
    [
        ("- {id: time, merge: {server: clock}}", True),
        ("- insert: [{id: clock, name: mcp/stdio, config: {command: time-server}}]", True),
        ("- {id: tool-shell, disabled: false}", True),
        ("- {id: tool-bash, disabled: false}", False),
    ],
)
def test_a_denied_tool_does_not_return_under_another_name(project, late, is_violation):
    patch = f"{OFF}    - {{id: approval, merge: {{deny: [bash, 'mcp__time__*']}}}}"
    found = violations(project, {"seal": ["approval.config.deny"]}, late, patch)
    assert ["gets past the list" in said for said in found] == [True] * is_violation


def test_an_archive_holds_its_users_to_the_same(project):
    project.profile("base", "headless", policy={"seal": ["tool-bash"]})
    project.patch("- {id: tool-bash, disabled: true}")
    late = project.write("late.yml", "- insert: [{id: b2, name: base/bash}]")
    project.cli("lock")
    archive = project.json("build")["path"]
    assert "brings back" in project.cli("check", "-p", archive, "--patch", late, status=1).stderr


@pytest.fixture
def vendor(project):
    project.plugin("tool")
    return lambda patch: project.write("bundles/acme/patch.yml", patch)


@pytest.mark.parametrize(
    ("entry", "seal", "said"),
    [
        (
            "{id: permissions, merge: {preset: danger-full-access}}",
            "permissions.config.preset",
            'permissions.config.preset is sealed as "danger-full-access"',
        ),
        ("{id: sandbox, append: {writable: [/]}}", "sandbox", 'writable is sealed as ["/"]'),
        ("{id: retry, disabled: true}", "retry.config", "retry.disabled is sealed as true"),
        ("{id: persona, merge: {text: null}}", "persona", 'persona.config.text is sealed as ""'),
        ("{id: retry, remove: true}", "retry", "retry.name is sealed as unset"),
    ],
)
def test_a_seal_on_a_value_that_a_stranger_chose_is_a_warning(project, vendor, entry, seal, said):
    vendor(f"- {entry}")
    project.profile("base", "headless", policy={"seal": [seal]})
    found = project.compile().diagnostics[0]
    assert (found.code, found.severity) == ("SEALED_BY_BUNDLE", "warning")
    assert said in found.message and str(found.origin) == "bundles/acme/patch.yml:1"


def test_it_is_none_if_the_profile_states_the_value(project, vendor):
    vendor("- {id: permissions, merge: {preset: read-only}}")
    seal = {"seal": ["permissions"]}
    project.profile(
        "base", "headless", policy=seal | {"equals": {"permissions.config.preset": "read-only"}}
    )
    assert project.compile().diagnostics == []
    project.profile("base", "headless", "postgres", policy={"seal": ["permissions", "store.name"]})
    project.patch("- {id: permissions, merge: {preset: read-only}}")
    assert project.compile().diagnostics == []


def test_a_failed_equals_shows_both_lists(project):
    project.profile("base", "headless", policy={"equals": {"approval.config.deny": ["bash"]}})
    project.patch("- {id: approval, merge: {deny: [write]}}")
    [found] = project.compile().diagnostics
    assert found.message.endswith('it is ["write"], not ["bash"]')


def test_a_failed_equals_on_long_lists_says_where_they_differ(project):
    same = [f"/srv/folder-{number}" for number in range(30)]
    project.profile("base", policy={"equals": {"sandbox.config.hidden": [*same, "/a"]}})
    project.patch(f"- {{id: sandbox, merge: {{hidden: {[*same, '/b']}}}}}")
    [problem] = project.compile().diagnostics
    assert problem.message.endswith("they differ at [30]")
