"""What `check` foretells of a dsh profile's start. `make compare-dsh` boots the same cases."""

import json
import subprocess
import sys

import pytest
from dsh_plugins import APPLY, CASES, CONFIGURED, GIVES, SERVICE, WANTS
from dsh_stacks import add_bundle, add_package, install, lay_out, write

from tackroom.compiler.project import Project
from tackroom.compiler.sources.options import Options, Purpose

BASE = "@deepseek-ai/dsh-base"
CORDIS = "export class Service {}"
ROWS = """\
- insert:
    - {id: approval, name: '@deepseek-ai/dsh-approval'}
    - {id: tools, name: '@deepseek-ai/dsh-tools'}
    - {id: tool-web, name: '@deepseek-ai/dsh-tool-web', config: {url: u}}
    - {id: skills, name: '@deepseek-ai/dsh-skill-filesystem', disabled: true}
"""


def service(name, *needs):
    body = f"static inject = {list(needs)}; constructor(ctx) {{ super(ctx, '{name}'); }}"
    return f"{SERVICE}export default class extends Service {{ {body} }}"


@pytest.fixture
def host(tmp_path):
    folder = install(tmp_path / "install")
    add_package(folder, "@deepseek-ai/cordis", CORDIS)
    add_package(folder, "@deepseek-ai/schemastery", "export default {};")
    return folder


@pytest.fixture
def profile(project, host, tmp_path):
    """A profile over a small dsh, in which `tool-web` needs `tools`, and that `approval`."""
    add_bundle(host, BASE, ROWS)
    for name, code in {
        "approval": service("approval"),
        "tools": service("tools", "approval"),
        "tool-web": "export const inject = ['tools'];" + CONFIGURED,
        "skill-filesystem": service("skills"),
    }.items():
        add_package(host, f"@deepseek-ai/dsh-{name}", code)
    project.root, _ = lay_out(tmp_path / "dsh", profile="[]")
    list_bundles(project)
    script = write(host / "node_modules/@deepseek-ai/dsh/lib/bin.js", "")
    script.chmod(0o755)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/dsh").symlink_to(script)
    project.env |= {"DSH_HOME": str(tmp_path / "dsh"), "PATH": str(tmp_path / "bin")}
    return project


@pytest.fixture
def check(profile, host, tmp_path):
    """The diagnostics of the profile with a patch."""

    def diagnostics(patch="[]", dsh=host):
        profile.write("cordis.patch.yml", patch)
        options = Options(tmp_path / "home", dsh_install=dsh)
        return Project(profile.root, options).attempt(Purpose.CHECK).diagnostics

    return diagnostics


def list_bundles(project, *names, **dependencies):
    manifest = {"dependencies": dependencies, "dsh": {"profile": {"bundles": [BASE, *names]}}}
    project.write("package.json", json.dumps(manifest, indent=2))


def inserting(name):
    return f"- insert:\n    - id: mine\n      name: '{name}'\n"


def said(diagnostics):
    return [f"{found.severity} {found.code}" for found in diagnostics]


@pytest.mark.parametrize("name", CASES)
def test_small_profiles_are_judged_as_dsh_judges_them_and_the_cache_agrees(name, host, tmp_path):
    root, options = CASES[name].lay_out(tmp_path / "dsh"), Options(tmp_path, dsh_install=host)
    cold, warm = (Project(root, options).attempt(Purpose.CHECK).diagnostics for _ in range(2))

    assert said(cold) == list(CASES[name].says)
    assert [found.to_json() for found in warm] == [found.to_json() for found in cold]
    assert Project(root, options).attempt(Purpose.RUN).diagnostics == []


def test_a_package_that_is_not_installed_gets_the_nearest_that_is(check):
    [problem] = check(inserting("@deepseek-ai/dsh-skill-files"))

    assert (problem.code, str(problem.origin)) == ("UNKNOWN_PLUGIN", "cordis.patch.yml:3")
    assert problem.hint.startswith("did you mean '@deepseek-ai/dsh-skill-filesystem'?")


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("dsh-tool-web", "did you mean '@deepseek-ai/dsh-tool-web'?"),
        ("@deepseek/dsh-tools/part", "did you mean '@deepseek-ai/dsh-tools/part'?"),
        ("@deepseek-ai/dsh-memory", "install it"),
    ],
)
def test_packages_are_not_alike_by_their_scope_alone(check, name, hint):
    [problem] = check(inserting(name))
    assert problem.hint.startswith(hint)


def test_an_unmet_need_points_to_the_rows_that_cannot_be_loaded(check):
    _, unmet = check(inserting("absent") + "- {id: tools, inject: [window]}")
    assert unmet.hint == "it may come from a row that cannot be loaded: 'mine'"


def test_a_bundle_that_names_a_file_of_its_author(check, profile, tmp_path):
    helper = tmp_path / "src/helper/index.js"
    add_bundle(profile.root, "published", inserting(helper.as_uri()))
    list_bundles(profile, "published")

    [problem] = check()
    assert (problem.severity, str(problem.origin)) == ("error", "<published>/cordis.patch.yml:3")
    write(helper, APPLY)
    assert said(check()) == ["warning MACHINE_PATH"]


@pytest.mark.parametrize(("version", "folder"), [("0.1.0-rc.8", "."), ("0.1.5", "node_modules/b")])
def test_a_relative_name_starts_where_the_release_has_it_start(
    check, profile, host, version, folder
):
    install(host, version)
    add_bundle(profile.root, "b", inserting("./mine.mjs"))
    list_bundles(profile, "b")
    for each in {".", "node_modules/b"} - {folder}:
        profile.write(f"{each}/mine.mjs", APPLY)

    assert said(check()) == ["error UNKNOWN_PLUGIN"]
    profile.write(f"{folder}/mine.mjs", APPLY)
    assert check() == []


def test_a_linked_plugin_does_not_see_dshs_packages(check, profile, tmp_path):
    code = add_package(tmp_path / "elsewhere", "mine", service("mine"))
    (profile.root / "node_modules").mkdir()
    (profile.root / "node_modules/mine").symlink_to(code.parent)

    [problem] = check(inserting("mine"))
    assert (problem.code, str(problem.origin)) == ("MISSING_IMPORT", "<mine>/index.js:1")
    add_package(tmp_path / "elsewhere", "@deepseek-ai/cordis", CORDIS)
    assert check(inserting("mine")) == []


def test_a_linked_profile_sees_what_lies_around_the_link(check, profile, tmp_path):
    profile.root.rename(tmp_path / "dotfiles")
    profile.root.symlink_to(tmp_path / "dotfiles")
    write(tmp_path / "dsh/plugins/mine.mjs", APPLY)
    add_package(tmp_path / "dsh", "mine")

    assert check(inserting("../../plugins/mine.mjs")) == check(inserting("mine")) == []


def test_a_bundle_that_is_installed_but_not_listed(check, profile):
    add_bundle(profile.root, "forgotten", "[]")
    add_bundle(profile.root, "listed", "[]", dependencies={"brought": "1"})
    add_bundle(profile.root, "brought", "[]")
    list_bundles(profile, "listed", forgotten="^1.0.0", listed="^1.0.0")

    [problem] = check()
    assert said([problem]) == ["warning UNLISTED_BUNDLE"]
    assert ("forgotten" in problem.message, str(problem.origin)) == (True, "package.json:3")


@pytest.mark.parametrize(
    ("wanted", "fits"),
    [
        *((text, False) for text in ("^2.0.0", "1.0.1", "npm:@acme/other@~0.9")),
        *((text, True) for text in ("^1.0.0", "*", "", "latest", "link:../x", "acme/mine#v2")),
        *((text, True) for text in ("npm:@acme/other", "workspace:^", "file:mine-2.0.0.tgz")),
    ],
)
def test_an_installed_version_is_held_to_its_range(check, profile, wanted, fits):
    add_package(profile.root, "mine")
    list_bundles(profile, mine=wanted)
    assert said(check()) == ([] if fits else ["warning UNFIT_VERSION"])


def test_a_misspelt_need_is_shown_in_its_code(profile):
    code = "\ufeff// Größe\r\nexport const inject = [/* ü */ 'toolz'];\r\n" + APPLY
    add_package(profile.root, "mine", code)
    profile.write("cordis.patch.yml", inserting("mine"))

    shown = profile.cli("check", status=1).stderr

    assert "error[MISSING_PROVIDER]: no enabled row provides 'toolz', which 'mine' needs" in shown
    assert "node_modules/mine/index.js:2:32" in shown
    assert "did you mean 'tools'?" in shown


def test_the_keys_of_an_inject_are_said_to_be_taken_for_services(check, profile):
    code = "export const inject = {\n  required: ['tools'], optional: ['skills'] };\n" + APPLY
    profile.write("mine.mjs", code)

    [problem] = check(inserting("./mine.mjs"))

    assert (problem.code, str(problem.origin)) == ("MISSING_PROVIDER", "mine.mjs:2")
    assert "takes the keys of an `inject` object for services" in problem.message


def test_a_disabled_provider_is_named_with_all_the_rows_left_waiting(check):
    [problem] = check("- id: approval\n  disabled: true")

    assert (problem.code, str(problem.origin)) == ("MISSING_PROVIDER", "cordis.patch.yml:2")
    assert problem.message.endswith("which 'tools' needs\nleft waiting: 'tools', 'tool-web'")


def test_a_provider_that_dsh_itself_disables_can_be_enabled(check, profile):
    profile.write("mine.mjs", WANTS.replace("store", "skills"))
    [problem] = check(inserting("./mine.mjs"))

    assert str(problem.origin) == "mine.mjs:1"
    assert check(inserting("./mine.mjs") + problem.hint.split("`")[1]) == []


def test_a_service_that_is_used_without_inject(check, profile):
    profile.write("mine.mjs", "export function apply(ctx) {\n  ctx.tools.a(); ctx.tools.b(); }")

    [problem] = check(inserting("./mine.mjs"))

    assert (problem.code, str(problem.origin)) == ("INVALID_PLUGIN", "mine.mjs:2")
    assert "uses 'tools' without `inject`" in problem.message
    assert check(inserting("./mine.mjs") + "- {id: mine, inject: [tools]}") == []
    group = "id: g, name: 'cordis:group', group: true, inject: [tools]"
    assert check(f"- insert: [{{{group}, config: [{{id: mine, name: ./mine.mjs}}]}}]") == []


@pytest.mark.parametrize(
    "body",
    [
        "ctx.root.tools",
        "ctx.inject(['tools'], (inner) => inner.tools)",
        "ctx.plugin((inner) => inner.tools)",
        "ctx.plugin(() => ctx.tools)",
        "const { given = ctx.tools } = { given: 1 }",
        "try { ctx.tools } catch {}",
        "(async () => ctx.tools)().catch(() => {})",
    ],
)
def test_a_use_that_cannot_stop_the_start_needs_no_inject(check, profile, body):
    profile.write("mine.mjs", f"export function apply(ctx) {{ {body} }}")
    assert check(inserting("./mine.mjs")) == []


def test_the_reloader_is_not_taken_to_provide_anything(check, host):
    name = "@deepseek-ai/cordis-plugin-hmr"
    add_package(host, name, "export function apply(ctx, old) { ctx.plugin(old.plugin); }")
    found = check(inserting(name) + "- {id: approval, disabled: true}")
    assert said(found) == ["error MISSING_PROVIDER"]


def test_two_providers_are_both_named(check, profile):
    profile.write("mine.mjs", GIVES.replace("store", "tools"))
    [problem] = check(inserting("./mine.mjs"))

    assert f"'tools' (bundle:{BASE}) and 'mine' (profile)" in problem.message
    places = [str(problem.origin), *(str(each.origin) for each in problem.related)]
    assert places == ["cordis.patch.yml:2", f"<{BASE}>/cordis.patch.yml:3", "mine.mjs:1"]


@pytest.mark.parametrize("disabled", ["false", "true"])
def test_a_misspelt_key_is_a_warning_even_on_a_disabled_row(check, disabled):
    [problem] = check(f"- id: tool-web\n  disabled: {disabled}\n  config: {{url: u, maxResult: 3}}")
    assert (problem.severity, str(problem.origin)) == ("warning", "cordis.patch.yml:3")
    assert problem.hint == "did you mean 'maxResults'?"


def test_a_required_key_that_a_patch_drops_is_an_error_at_that_patch(check):
    _, problem = check("- id: tool-web\n  config: {maxResults: 3}")
    assert (problem.severity, str(problem.origin)) == ("error", "cordis.patch.yml:2")
    assert "lacks the key 'url'" in problem.message


@pytest.mark.parametrize(
    "code",
    [
        "export const inject: string[] = ['x'];" + APPLY,
        "\x00\x01 not code",
        "export default " + "(" * 5000 + "x" + ")" * 5000,
        "const a = b, b = a; export default a;",
        "class A extends A {} export default A;",
    ],
    ids=lambda code: repr(code[:30]),
)
def test_code_that_cannot_be_read_is_unknown_and_may_provide_anything(check, profile, code):
    profile.write("mine.mjs", code)
    found = check(inserting("./mine.mjs") + "- {id: approval, disabled: true}")
    assert said(found) == ["note UNCHECKED", "warning UNCHECKED"]


def test_a_dsh_that_hides_its_plugins_gives_one_note_and_no_error(check, profile, tmp_path):
    script = '#!/bin/sh\n[ "$1" = --version ] && echo 0.2.1-rc.2 ||'
    script += " echo \"- {id: tools, name: '@deepseek-ai/dsh-tools'}\""
    executable = write(tmp_path / "one-file/dsh", script)
    executable.chmod(0o755)
    profile.write("mine.mjs", "import 'js-yaml';" + service("mine", "tools"))

    assert said(check(inserting("./mine.mjs"), executable)) == ["note UNCHECKED"]


def test_a_later_host_may_provide_more(check, profile, host):
    write(host / "node_modules/@deepseek-ai/dsh/lib/bin.js", "ctx.provide('appReady', {});")
    add_package(host, "@deepseek-ai/dsh-approval", service("approval", "novelty"))
    profile.write("mine.mjs", WANTS.replace("store", "appReady"))

    assert said(check(inserting("./mine.mjs"))) == ["error MISSING_PROVIDER"] * 2
    install(host, "0.1.5")
    assert check(inserting("./mine.mjs")) == []


def test_why_graph_and_the_page_show_the_bindings(profile):
    why = profile.json("why", "tools")
    assert why["bindings"] == {"approval": ["approval"]}
    assert why["needed_by"] == [{"row": "tool-web", "service": "tools"}]
    edge = {"from": "tool-web", "service": "tools", "to": "tools"}
    assert edge in profile.json("graph")["edges"]
    assert json.dumps(edge) in profile.cli("audit", "--format", "html").stdout


def test_without_the_extra_names_are_checked_and_the_lock_is_the_same(profile):
    def bare(*arguments):
        script = "import sys; sys.modules['tree_sitter'] = None\n"
        script += "from tackroom.compiler.cli import main; main()"
        command = [sys.executable, "-c", script, *arguments]
        return subprocess.run(
            command, cwd=profile.root, env=profile.env, capture_output=True, text=True
        )

    profile.cli("lock")
    assert profile.json("audit")["digest"] == json.loads(bare("audit", "--json").stdout)["digest"]
    assert bare("lock", "--check").returncode == 0
    for done in (bare("check", "--strict"), bare("graph")):
        assert done.returncode == 0
        assert "needs, offers, imports and configs were not checked" in done.stderr
        assert "tackroom[dsh]" in done.stderr
    profile.write("cordis.patch.yml", inserting("absent"))
    assert "error[UNKNOWN_PLUGIN]" in bare("check").stderr


def test_a_reading_is_kept_until_any_file_behind_it_changes(check, profile, tmp_path):
    profile.write("mine.mjs", "export { inject } from 'names';" + APPLY)
    names = add_package(profile.root, "names", "export const inject = ['tools'];")
    assert check(inserting("./mine.mjs")) == []
    entries = {path: path.stat().st_ino for path in (tmp_path / "home/cache").rglob("*.json")}

    assert check(inserting("./mine.mjs")) == []
    assert entries
    assert {path: path.stat().st_ino for path in entries} == entries

    names.write_text("export const inject = ['toolz'];")
    assert said(check(inserting("./mine.mjs"))) == ["error MISSING_PROVIDER"]
    for path in entries:
        path.write_text('{"reader": ')
    assert said(check(inserting("./mine.mjs"))) == ["error MISSING_PROVIDER"]


def test_no_program_is_started_and_the_profile_is_not_written_to(profile, tmp_path):
    write(tmp_path / "bin/node", f"#!/bin/sh\necho > {tmp_path}/ran").chmod(0o755)
    profile.write("mine.mjs", GIVES)
    profile.write("cordis.patch.yml", inserting("./mine.mjs"))
    before = sorted((tmp_path / "dsh").rglob("*"))

    profile.cli("check")

    assert not (tmp_path / "ran").exists()
    assert sorted((tmp_path / "dsh").rglob("*")) == before
