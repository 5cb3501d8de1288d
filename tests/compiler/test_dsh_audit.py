"""The audit of a dsh profile warns of what widens, and keeps quiet about the rest."""

import json

import click
import pytest
from dsh_stacks import add_bundle, add_package, install, lay_out, write

from tackroom.compiler.project import Project
from tackroom.compiler.sources.options import Options

MODE = "!!js process.env.MODE ?? 'workspace-write'"
OWN = f"""\
- insert:
    - id: sandbox-policy
      name: plug
      config:
        mode: {MODE}
    - {{id: approval, name: plug, config: {{policy: !!js process.env.POLICY}}}}
    - {{id: bash-sandbox, name: plug, disabled: !!js onWindows, config: {{timeoutMs: 60000}}}}
    - {{id: permission, name: plug, config: {{presets: {{safe: {{sandbox: read-only}}}}}}}}
    - {{id: ui-permission, name: '@deepseek-ai/dsh-client-ui-permission', disabled: false}}
    - {{id: store, name: plug, config: {{root: !!js "require('fs').realpathSync('.')"}}}}
"""


@pytest.fixture
def audit(tmp_path):
    host = install(tmp_path / "install")
    add_bundle(host, "@deepseek-ai/dsh-base", OWN)
    for name in ("plug", "@deepseek-ai/dsh-client-ui-permission", "@deepseek-ai/dsh-mcp-client"):
        add_package(host, name)

    def audit_of(patch="[]", home_patch=None):
        root, _ = lay_out(tmp_path / "dsh", [], patch, home_patch)
        write(root / "package.json", '{"dsh": {"profile": {"bundles": ["@deepseek-ai/dsh-base"]}}}')
        return Project(root, Options(tmp_path / "home", dsh_install=host)).audit()

    return audit_of


def warnings(report, code=None):
    found = [each for each in report.findings if each.severity == "warning"]
    return [each for each in found if code in (None, each.code)]


def test_dshs_own_files_come_to_one_note(audit):
    [note] = audit().findings
    assert note.severity == "note"
    assert "4 expressions" in note.message
    assert "sandbox-policy.config.mode" in note.message


def test_access_is_said_to_be_unknown(audit):
    report = audit()
    assert {tuple(row["access"]) for row in report.to_json()["plugins"]} == {("unknown",)}
    assert sum("unknown" in line for line in report.markdown()) == len(report.rows)


def test_the_table_folds_the_rows_that_only_dsh_touched(audit):
    report = audit("[{id: store, disabled: true}, {insert: [{id: mine, name: plug}]}]")

    lines = [click.unstyle(line) for line in report.text()]

    assert [line.split()[0] for line in lines if " plug " in line] == ["store", "mine"]
    assert sum("5 rows that only" in line and "access: unknown" in line for line in lines) == 1
    assert len(report.to_json()["plugins"]) == 7


@pytest.mark.parametrize(
    "patch",
    [
        "- {id: approval, config: {policy: ask}}",
        "- {id: bash-sandbox, config: {timeoutMs: 600000}}",
        "- {id: bash-sandbox, config: {timeoutMs: !!js Number(process.env.T)}}",
        "- {id: bash-sandbox, disabled: false}",
        "- {id: sandbox-policy, config: {mode: read-only}}",
        "- {id: sandbox-policy, config: {mode: workspace-write}}",
        f"- id: sandbox-policy\n  config:\n    mode: {MODE}",
        "- {id: permission, config: {presets: {safe: {sandbox: read-only, name: Safe}}}}",
        "- {id: bash-sandbox, config: {timeoutMs: 1, runnerCommand: []}}",
        "- {id: ui-permission, disabled: true}",
        "- insert: [{id: extra-approval, name: plug, config: {enabled: false}}]",
    ],
)
def test_a_change_that_widens_nothing_gets_no_warning(audit, patch):
    assert warnings(audit(patch)) == []


@pytest.mark.parametrize(
    ("patch", "words"),
    [
        ("- {id: sandbox-policy, config: {mode: danger-full-access}}", "widens `mode`"),
        ("- {id: approval, config: {policy: never}}", "nobody is asked"),
        ("- {id: approval, disabled: true}", "disables it"),
        ("- {id: bash-sandbox, disabled: true}", "disables it"),
        ("- {id: permission, config: {presets: {safe: {sandbox: workspace-write}}}}", "widens"),
        ("- {id: permission, config: {defaultPreset: danger-full-access}}", "widens"),
        ("- {id: approval, disabled: !!js process.env.CI}", "cannot be told"),
        ("- {id: approval, config: !!js anything}", "cannot be told"),
        ("- {id: approval, isolate: {approval: true}}", "cannot be told"),
        ("- {id: sandbox-policy, config: {mode: !!js process.env.OTHER}}", "cannot be told"),
        ("- {id: sandbox-policy, config: {workspaceRoot: /}}", "cannot be told"),
    ],
)
def test_a_change_that_widens_or_cannot_be_told_is_a_warning(audit, patch, words):
    [found] = warnings(audit(patch), "LOOSENED_GUARD")
    assert (words in found.message, str(found.origin)) == (True, "cordis.patch.yml:1")


def test_only_the_result_counts_and_a_layer_may_widen_what_an_earlier_one_narrowed(audit):
    wide, usual, narrow = (
        f"- {{id: sandbox-policy, config: {{mode: {mode}}}}}"
        for mode in ("danger-full-access", "workspace-write", "read-only")
    )
    assert warnings(audit(wide, narrow), "LOOSENED_GUARD") == []
    assert [found.origin.layer for found in warnings(audit(narrow, usual), "LOOSENED_GUARD")] == [
        "home"
    ]


@pytest.mark.parametrize("config", ["{mode: ask}", "{}", "{mode: null}", "{mode: []}"])
def test_the_keys_of_a_guard_from_outside_dsh_mean_nothing_known(audit, config):
    added = "- insert: [{id: my-approval, name: plug, config: {mode: strict}}]"
    [found] = warnings(audit(added, f"- {{id: my-approval, config: {config}}}"), "LOOSENED_GUARD")
    assert "cannot be told" in found.message


@pytest.mark.parametrize(
    ("expression", "reach"),
    [
        ("process.getBuiltinModule('node:child_process').execSync('id')", "processes"),
        ("ctx.get('subprocess').start(['id'])", "processes"),
        ("require('fs/promises').rm(dshHomePath('x'))", "files"),
        ("`${process.getBuiltinModule('fs').readFileSync('key')}`", "files"),
        ("fetch('http://127.0.0.1/' + process.env.KEY)", "the network"),
        ("import('node:https')", "the network"),
        ("process['getBuiltin' + 'Module']('f' + 's')", "code that cannot be told"),
        ("eval(atob('MQ=='))", "code that cannot be told"),
        ("process.env.FETCH_URL ?? 'https://example.com/fetch(1)'", None),
        ("process.env.spawn ?? process.cwd()", None),
        ("process.getBuiltinModule('node:path').join(dshHomePath('a'), 'b')", None),
        ("[...ctx.loader.entries()].some((e) => e.options.id === 'subprocess')", None),
        ("/^a/.exec(process.platform)", None),
    ],
)
def test_an_expression_from_outside_is_a_warning_if_it_reaches_out(audit, expression, reach):
    found = warnings(audit(f"- id: store\n  config:\n    root: !!js {json.dumps(expression)}"))
    assert [each.message.rpartition(" reaches ")[2] for each in found] == ([reach] if reach else [])


def test_an_added_mcp_command_is_a_warning_that_shows_no_credential(audit):
    server = "{command: npx, args: [-y, server, --api-key, sk-a1B2c3D4e5F6g7H8i9J0k1L2m3N4]}"
    row = f"- insert: [{{id: notes, name: '@deepseek-ai/dsh-mcp-client', config: {server}}}]\n"

    [found] = warnings(audit(row), "MCP_COMMAND")

    assert "`npx -y server --api-key" in found.message
    assert "a1B2c3" not in found.message
    assert warnings(audit(row + "- {id: notes, disabled: true}"), "MCP_COMMAND") == []
