"""DeepSeek Harness profiles. `make compare-dsh` holds the same code against the real dsh."""

import json
import os

import pytest
from dsh_stacks import add_bundle, add_package, install, lay_out, write

from support import REPOSITORY
from tackroom.compiler import audit_profile
from tackroom.compiler.project import Project
from tackroom.compiler.sources.options import Options, Purpose

BASE = """\
- insert:
    - {id: tool, name: plug-tool, config: {size: 1, fetch: false}}
    - {id: sandbox-policy, name: plug-sandbox, config: {mode: workspace-write}}
    - {id: box, name: "cordis:group", group: true, config: [{id: old, name: plug-old}]}
"""
RECORDED = REPOSITORY.parent / "shared/dsh/cases.json"
CASES = json.loads(RECORDED.read_text()) if RECORDED.exists() else []


@pytest.fixture(autouse=True)
def plugins(tmp_path):
    for name in ("plug-tool", "plug-sandbox", "plug-old", "again", "p"):
        add_package(tmp_path / "install", name)


@pytest.fixture
def dsh(tmp_path):
    """Compile a stack against a release."""

    def compile_stack(*stack, version="0.1.0-rc.8", purpose=Purpose.RUN, **more):
        root, patches = lay_out(tmp_path / "dsh", *stack)
        installed = install(tmp_path / "install", version)
        options = Options(tmp_path / "home", patches, dsh_install=installed, **more)
        return Project(root, options).attempt(purpose)

    return compile_stack


@pytest.fixture
def profile(project, tmp_path):
    """A dsh profile for the installed command, with a `dsh` on PATH that is never run."""
    project.root, _ = lay_out(tmp_path / "dsh", [BASE], "[]\n")
    script = write(install(tmp_path / "install") / "node_modules/@deepseek-ai/dsh/lib/bin.js", "")
    script.chmod(0o755)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/dsh").symlink_to(script)
    project.env |= {
        "DSH_HOME": str(tmp_path / "dsh"),
        "PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}",
    }
    return project


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_recorded_dumps_of_the_real_dsh_agree(dsh, case):
    layers = case["layers"]
    compiled = dsh(
        layers["bundles"], layers["profile"], layers["home"], layers["cli"], purpose=Purpose.LOCK
    )
    assert (compiled.rows_json() if compiled.ok else None) == case["dsh"]["rows"]
    assert not compiled.ok or compiled.manifest.digest


@pytest.mark.parametrize("config", ["null", "3", "[1]", "!!js ctx.config"])
def test_a_lock_opens_whatever_a_config_was_replaced_with(dsh, tmp_path, config):
    compiled = dsh([BASE], f"- id: tool\n  config: {config}\n- {{id: tool, config: {{size: 2}}}}")
    lock = write(tmp_path / "tackroom.lock", json.dumps(compiled.manifest.document))

    assert audit_profile(lock, home=tmp_path).manifest.rows["tool"].config == {"size": 2}


def test_keys_are_overwritten_whole_and_expressions_stay_text(dsh):
    compiled = dsh(
        [BASE], "- {id: tool, config: {n: 010, on: off}, disabled: !!js process.exit(7)}"
    )
    assert compiled.rows_json()[0] == {
        "id": "tool",
        "name": "plug-tool",
        "config": {"n": 10, "on": "off"},
        "disabled": {"$js": "process.exit(7)"},
    }
    assert compiled.diagnostics == []


@pytest.mark.parametrize(
    "text", ["", "id: tool", "- tool", "- insert: {id: a}", "- {id: a, b: !js c}", "[]\n---\n"]
)
def test_what_stops_dsh_is_an_error_with_a_place(dsh, text):
    [problem] = dsh([BASE], text).diagnostics
    assert (problem.severity, problem.origin.source.label) == ("error", "cordis.patch.yml")


@pytest.mark.parametrize(
    ("text", "code", "line"),
    [
        ("- insert: [{id: tool, name: again}]", "DUPLICATE_ROW", 1),
        ("- {id: tol, disabled: true}", "UNKNOWN_ROW", 1),
        ("- {id: tool, name: other}", "NAME_MISMATCH", 1),
        ("- {id: box, config: []}\n- {id: old, disabled: true}", "LOST_PATCH", 2),
        ("- {id: tool, config: {size: 2}}", "DROPPED_KEYS", 1),
        ("- id: tool\n  disable: true", "UNKNOWN_KEY", 2),
        ('- id: tool\n  disabled: "false"', "INVALID_VALUE", 2),
        ("- id: old\n  config:\n    <<: {a: 1}", "IGNORED_MERGE", 3),
        ("- id: old\n  config:\n    a: !!js p ? 'q' : 'r'\n    b: 1", "UNQUOTED_EXPRESSION", 3),
    ],
)
def test_check_reports_what_dsh_passes_over(dsh, text, code, line):
    assert dsh([BASE], text).ok
    [problem] = dsh([BASE], text, purpose=Purpose.CHECK).diagnostics
    assert (problem.code, str(problem.origin)) == (code, f"cordis.patch.yml:{line}")


def test_releases_differ_in_missing_bundles_names_and_replaced_groups(dsh):
    [problem] = dsh([BASE, None]).diagnostics
    assert (problem.code, problem.severity, str(problem.origin)) == (
        "UNKNOWN_BUNDLE",
        "error",
        "package.json:7",
    )
    assert dsh([BASE, None], version="0.2.1-rc.2").ok
    assert not dsh([BASE, None], version="0.2.1-rc.2", purpose=Purpose.CHECK).ok

    local = "- insert: [{id: mine, name: ./mine.js}]"
    assert dsh([], local).rows_json()[0]["name"] == "./mine.js"
    assert dsh([], local, version="0.1.5").rows_json()[0]["name"].startswith("file:///")

    replaced = "- {id: box, config: [{id: new, name: n}]}\n- {id: new, size: 0b1}"
    assert dsh([BASE], replaced).rows_json()[2]["config"] == [{"id": "new", "name": "n"}]
    assert dsh([BASE], replaced, version="0.2.2").rows_json()[2]["config"][0]["size"] == "0b1"


def test_the_installed_bundle_wins_and_a_second_host_copy_is_named(profile, tmp_path):
    add_bundle(tmp_path / "install", "bundle-0", "- insert: [{id: installed, name: p}]")
    for folder in (tmp_path / "install", profile.root):
        add_bundle(folder, "@deepseek-ai/dsh-tools", "[]")
    assert [row["id"] for row in profile.json("dump", "-p", "dsh:case")] == ["installed"]
    [problem] = profile.json("check", status=1)["diagnostics"]
    assert problem["code"] == "DUPLICATE_PACKAGE"
    assert problem["message"].count("node_modules/@deepseek-ai/dsh-tools") == 2


def test_an_executable_with_its_bundles_inside_gives_the_bottom_layer(profile, tmp_path):
    script = '#!/bin/sh\ntouch "$DSH_HOME/touched"\n'
    script += '[ "$1" = --version ] && echo 0.2.1-rc.2 || echo "- {id: inner, name: p}"'
    write(tmp_path / "one-file/dsh", script).chmod(0o755)
    profile.write(
        "package.json", '{"dsh": {"profile": {"bundles": ["@deepseek-ai/dsh-base", "bundle-0"]}}}'
    )
    done = profile.cli("dump", "--json", "--dsh-install", tmp_path / "one-file")
    assert [row["id"] for row in json.loads(done.stdout)][:2] == ["inner", "tool"]
    assert "--dump-default-config" in done.stderr
    assert not (tmp_path / "dsh/touched").exists()


@pytest.mark.parametrize(
    ("place", "entry"),
    [
        ("node_modules/@deepseek-ai/dsh/dsh", None),
        ("node_modules/@deepseek-ai/dsh/bin/dsh", None),
        ("../node_modules/@deepseek-ai/dsh/dsh", None),
        ("dsh", "."),
        ("dsh", ""),
        ("../tools/dsh", "../tools"),
        ("node_modules/.bin/dsh", "{root}/node_modules/.bin"),
    ],
)
def test_a_dsh_that_a_checkout_brings_is_never_run(profile, tmp_path, place, entry):
    script = profile.write(place, f"#!/bin/sh\necho > {tmp_path}/ran\necho 0.2.1")
    script.chmod(0o755)
    if "@" in place:
        profile.write(place.partition("/dsh/")[0] + "/dsh/package.json", "{}")
    entries = [] if entry is None else [entry.format(root=profile.root)]
    profile.env["PATH"] = os.pathsep.join([*entries, str(tmp_path / "empty")])

    assert profile.json("dump")[0]["id"] == "tool"
    assert not (tmp_path / "ran").exists()


def test_a_dsh_inside_the_profile_is_refused_by_name_too(profile):
    profile.write("tools/dsh", "#!/bin/sh\necho 0.2.1").chmod(0o755)
    assert "inside the profile" in profile.cli("dump", "--dsh-install", "tools", status=1).stderr


def test_dsh_runs_without_credentials_and_away_from_the_profile(profile, tmp_path):
    script = f"#!/bin/sh\nenv > {tmp_path}/seen\necho 0.2.1"
    write(tmp_path / "one-file/dsh", script).chmod(0o755)
    profile.env |= {"DEEPSEEK_API_KEY": "hunter2", "ODDLY_NAMED": "hunter2"}
    profile.env["PATH"] += f":{profile.root}/node_modules/.bin"

    profile.cli("dump", "--dsh-install", tmp_path / "one-file")

    seen = (tmp_path / "seen").read_text()
    assert "DSH_TELEMETRY_DISABLED=1" in seen
    assert "hunter2" not in seen
    assert str(profile.root) not in seen


def test_why_audit_and_policy_work_and_write_nothing(profile, tmp_path):
    add_bundle(profile.root, "bundle-0", BASE, scripts={"postinstall": "node setup.js"})
    write(
        tmp_path / "dsh/cordis.patch.yml",
        "- {id: sandbox-policy, config: {mode: !!js process.env.MODE}}",
    )
    write(tmp_path / "dsh/settings.yaml", "permission:\n  defaultPreset: danger-full-access\n")
    policy = write(tmp_path / "org.yml", "seal: [sandbox-policy.config.mode]")
    before = sorted((tmp_path / "dsh").rglob("*"))

    history = profile.json("why", "sandbox-policy", "config.mode")["history"]
    assert [(h["layer"], h["line"], h["value"]) for h in history] == [
        ("bundle:bundle-0", 3, "workspace-write"),
        ("home", 1, {"$js": "process.env.MODE"}),
    ]
    found = {(f["code"], f["layer"]) for f in profile.json("audit")["findings"]}
    assert found >= {
        ("JS_EXPRESSION", "home"),
        ("LOOSENED_GUARD", "home"),
        ("SECURITY_FROM_ENVIRONMENT", "home"),
        ("SETTINGS_OVERRIDE", "home"),
        ("INSTALL_SCRIPT", "bundle:bundle-0"),
    }
    assert "POLICY_VIOLATION" in profile.cli("check", "--policy", policy, status=1).stderr
    for command in (["run", "task"], ["build", "--format", "wheel"]):
        assert "JavaScript and run in dsh" in profile.cli(*command, status=1).stderr
    assert sorted((tmp_path / "dsh").rglob("*")) == before


def test_edited_plugin_code_is_drift_and_rollback_restores_the_profiles_files(profile):
    code = profile.write("node_modules/bundle-0/dist/index.js", "one")
    profile.cli("lock")
    profile.cli("pin", "v1")
    lock = json.loads((profile.root / "tackroom.lock").read_text())
    assert lock["dsh"] == {"version": "0.1.0-rc.8"}
    assert profile.json("audit", "-p", "pins/v1.tar.zst")["digest"] == lock["digest"]

    code.write_text("two")
    assert "bundle bundle-0" in profile.cli("lock", "--check", status=1).stdout
    code.write_text("one")
    profile.write("cordis.patch.yml", "- {id: tool, disabled: true}")
    assert "disabled  tool" in profile.cli("diff", "v1").stdout
    profile.cli("lock")
    assert len(profile.json("history")) == 2
    assert "reinstall" in profile.cli("rollback").stderr
    assert (profile.root / "cordis.patch.yml").read_text() == "[]\n"
    profile.cli("lock", "--check")


def test_tackrooms_operations_are_only_keys_and_no_way_around_a_policy(dsh, tmp_path):
    def violations(rule, patch):
        policy = write(tmp_path / "org.yml", rule)
        found = dsh([BASE], "[]", None, [patch], policies=[policy]).diagnostics
        return [problem.code for problem in found]

    stranger = "- insert: [{id: x, name: stranger}]\n- {id: x, remove: true, append: 2, bind: 3}"
    assert violations("allow: {plugins: [plug-*]}", stranger) == ["POLICY_VIOLATION"]
    assert violations("require: [tool]", "- insert: [{id: tool, name: mine}]") == [
        "POLICY_VIOLATION"
    ]
    assert violations("seal: [tool.config.szie]", "[]") == ["UNKNOWN_KEY"]


def test_what_js_yaml_takes_and_libyaml_does_not(dsh):
    text = (
        "- id: old\n  a: {b:, c: &配.1 1, d: &配_1 2, e: *配.1}\n  f: |\n    x\n\t\n  g: |\n    y"
    )
    [old] = dsh([BASE], text).rows_json()[2]["config"]
    assert (old["a"], old["f"], old["g"]) == ({"b": None, "c": 1, "d": 2, "e": 1}, "x\n", "y\n")


def test_a_local_plugins_neighbours_are_locked_but_the_lock_is_not(profile):
    profile.write("cordis.patch.yml", "- insert: [{id: mine, name: ./index.js}]")
    profile.write("index.js", "import './lib.js'")
    profile.cli("lock")
    profile.cli("lock", "--check")
    profile.write("lib.js", "changed")
    profile.cli("lock", "--check", status=1)
