"""`--all`, several `-p`, and `ls`."""

import contextlib
import json
import os
import pty
import re
import shutil
import signal
import subprocess
import sys

import pytest
import yaml
from drivers.web import CHROMIUM, chromium

from support import Project
from tackroom.compiler import check_lock, lock_workspace, read_lock, workspace_profiles
from tackroom.runtime import TackroomError

WHERE = {"billing": "agents/billing", "support": "agents/support", "triage": "teams/ops/triage"}
NAMES = list(WHERE)
PRO = "- {id: model, merge: {model: deepseek-v4-pro}}\n"
TYPO = "- {id: modle, merge: {model: x}}\n"


class Fleet(Project):
    """Three profiles, at two depths, that share the bundle `org`."""

    def __init__(self, folder):
        super().__init__(folder)
        (self.root / "profile.yml").unlink()
        self.write("tackroom.workspace.yml", "profiles: [agents/*, teams/*/*]")
        self.write("org/bundle.yml", "{name: org, version: 1.4.0}")
        self.write("org/patch.yml", "[]")
        for name, path in WHERE.items():
            self.add(path, name)

    def add(self, path, name, **keys):
        org = {"path": os.path.relpath("org", path)}
        document = {"name": name, "version": "1.0.0", "bundles": ["base", "headless", org], **keys}
        self.write(f"{path}/profile.yml", yaml.safe_dump(document))

    def lock(self):
        assert lock_workspace(self.root).ok

    def files(self):
        """Every file of the workspace and of the history."""
        paths = [*self.root.rglob("*"), *self.home.glob("history/*/*")]
        return {path: path.read_bytes() for path in paths if path.is_file()}

    def listed(self, *filters):
        return [profile["name"] for profile in self.json("ls", *filters)["profiles"]]


@pytest.fixture
def fleet(tmp_path):
    return Fleet(tmp_path)


def reach(items, key="code"):
    return [(item[key], item["profiles"]) for item in items]


# The workspace's file.


def test_the_workspace_is_found_from_any_folder_below_it(fleet):
    fleet.write("agents/notes/README.md", "No profile.")

    checked = fleet.json("check", "--all", cwd=fleet.root / "teams/ops")

    assert {each["name"]: each["path"] for each in checked["profiles"]} == WHERE
    assert workspace_profiles(fleet.root / "org") == [fleet.root / p for p in WHERE.values()]
    assert "--all" in fleet.cli("check", status=1).stderr


@pytest.mark.parametrize(
    ("text", "code", "said"),
    [
        ("profiles: [agents/*, agent/*]", "NO_PROFILE", "did you mean 'agents/*'?"),
        ("profiles: [agents]", "NO_PROFILE", "did you mean 'agents/*'?"),
        ("profiles: [agents/*/profile.yml]", "NO_PROFILE", "leave out the file's name"),
        ("profiles: [../agents/*]", "UNSAFE_PATH", "not a path inside the workspace"),
        ("profile: [agents/*]", "UNKNOWN_KEY", "did you mean 'profiles'?"),
        ("profiles: []", "INVALID_VALUE", "tackroom.workspace.yml:1"),
        ("", "INVALID_VALUE", "tackroom.workspace.yml:1"),
    ],
)
def test_a_mistake_in_the_workspaces_file_has_a_place_and_a_way_out(fleet, text, code, said):
    fleet.write("tackroom.workspace.yml", text)

    done = fleet.cli("check", "--all", "--json", status=1)

    assert said in done.stderr
    printed = json.loads(done.stdout)
    assert printed["profiles"] == []
    assert (code, 1) in [(found["code"], found["line"]) for found in printed["diagnostics"]]


def test_a_file_saved_on_windows_lists_the_same_profiles_each_once(fleet):
    text = "profiles:\r\n  - .\\agents\\*\r\n  - '**'\r\n  - teams/ops/triage/\r\n"
    (fleet.root / "tackroom.workspace.yml").write_bytes(text.encode("utf-8-sig"))

    assert workspace_profiles(fleet.root) == [fleet.root / path for path in WHERE.values()]


def test_a_link_to_a_profile_is_that_profile(fleet):
    (fleet.root / "agents/alias").symlink_to("../teams/ops/triage")

    assert set(workspace_profiles(fleet.root)) == {fleet.root / path for path in WHERE.values()}


def test_outside_a_workspace_the_error_says_what_to_write(project):
    with pytest.raises(TackroomError) as raised:
        workspace_profiles(project.root)

    assert raised.value.code == "NO_WORKSPACE"
    assert "profiles: [profiles/*]" in raised.value.hint


def test_two_profiles_with_one_name_are_refused_with_both_places(fleet):
    fleet.add("agents/copy", "billing")

    [found] = fleet.json("lock", "--all", status=1)["diagnostics"]

    assert reach([found]) == [("DUPLICATE_PROFILE", ["agents/billing", "agents/copy"])]
    assert found["file"] == "agents/billing/profile.yml"
    assert found["related"][0]["file"] == "agents/copy/profile.yml"
    assert not list(fleet.root.rglob("tackroom.lock"))


# Several -p.


def test_lock_check_checks_every_profile_that_is_named(fleet):
    fleet.lock()
    stale = shutil.copytree(fleet.root / "agents/billing", fleet.root / "agents/stale")
    fleet.write(stale / "patch.yml", PRO)
    names = ["-p", "agents/stale", "-p", "nowhere", "-p", "agents/billing"]

    checked = fleet.json("lock", "--check", *names, status=1)

    assert [(each["path"], each["ok"], each.get("changed")) for each in checked["profiles"]] == [
        ("agents/stale", False, True),
        ("nowhere", False, None),
        ("agents/billing", True, False),
    ]


@pytest.mark.parametrize("command", [["dump"], ["run"], ["history"], ["session", "list"]])
def test_a_command_for_one_profile_refuses_several(project, command):
    said = project.cli(*command, "-p", "demo", "-p", "headless", status=2).stderr

    assert "takes one -p, and got demo, headless" in said


def test_sync_and_outdated_take_every_profile(fleet):
    fleet.lock()

    synced, asked = (fleet.json(command, "--all")["profiles"] for command in ("sync", "outdated"))

    assert [each["name"] for each in synced if each["python"]] == NAMES
    assert [each["bundles"][0]["name"] for each in asked] == ["base"] * len(NAMES)


def test_all_does_not_go_with_a_named_profile(fleet):
    assert "not both" in fleet.cli("check", "--all", "-p", "demo", status=2).stderr


# Faults and changes, once.


def test_a_shared_fault_is_reported_once_and_hides_no_other(fleet):
    fleet.write("org/patch.yml", TYPO)
    fleet.write("agents/support/patch.yml", TYPO)
    fleet.write("agents/broken/profile.yml", "name: [")

    assert reach(fleet.json("check", "--all", status=1)["diagnostics"]) == [
        ("UNKNOWN_ROW", NAMES),
        ("SYNTAX", ["agents/broken"]),
        ("UNKNOWN_ROW", ["support"]),
    ]
    said = fleet.cli("check", "--all", status=1).stderr
    assert said.count("org/patch.yml:1") == 1
    assert "in: billing, support, triage" in said


def test_sarif_and_annotations_are_one_document_with_each_fault_once(fleet):
    fleet.write("org/patch.yml", PRO)

    [run] = json.loads(fleet.cli("audit", "--all", "--format", "sarif").stdout)["runs"]
    annotated = fleet.cli("audit", "--all", "--strict", "--format", "github", status=1)

    [result] = run["results"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "org/patch.yml"
    assert "in: billing, support, triage" in result["message"]["text"]
    [line] = annotated.stdout.splitlines()
    assert line.startswith("::warning file=org/patch.yml,line=1,")


def test_a_shared_change_is_reported_once_when_it_comes_and_when_it_goes(fleet):
    fleet.lock()
    fleet.write("org/patch.yml", PRO)
    once = [("bundle org", NAMES), ("model.config.model", NAMES)]

    said = fleet.cli("lock", "--check", "--all", status=1)
    assert said.stdout.count("model.config.model") == said.stderr.count("LOCK_DRIFT") == 1
    assert "run `tackroom lock --all`" in said.stderr
    assert sorted(reach(fleet.json("lock", "--all")["changes"], "subject")) == once

    fleet.write("org/patch.yml", "[]")
    changes = fleet.json("diff", "--all", "--exit-code", status=1)["changes"]
    assert sorted(reach(changes, "subject")) == once
    assert {change["file"] for change in changes} == {"org", "org/patch.yml"}


def test_stale_locks_are_one_error_however_much_each_has_changed(fleet):
    fleet.lock()
    fleet.write("org/patch.yml", PRO)
    fleet.write("agents/support/patch.yml", "- {id: tool-bash, disabled: true}")

    assert fleet.cli("lock", "--check", "--all", status=1).stderr.count("LOCK_DRIFT") == 1


def test_a_diff_against_git_names_the_profiles_that_came_and_went(fleet, repository_at):
    fleet.lock()
    repository_at(fleet.root).commit()
    shutil.rmtree(fleet.root / "agents/support")
    fleet.add("agents/sales", "sales")
    fleet.write("agents/billing/patch.yml", PRO)

    lines = fleet.cli("diff", "--all", "git:HEAD", "--format", "markdown").stdout.splitlines()

    assert lines[0] == "### tackroom: 3 changes in 3 of 4 profiles"
    assert [line.split(" | ")[:2] for line in lines if line.startswith("| ") and "." in line] == [
        ["| added", "profile sales"],
        ["| field", "model.config.model"],
    ]
    assert any(line.startswith("| removed | profile agents/support") for line in lines)
    assert fleet.cli("diff", "--all", "git:nope", status=1).stderr.count("UNKNOWN_TARGET") == 1


def test_a_terminal_shows_progress_and_a_pipe_does_not(fleet):
    # The first profile's patch arrives late, so the work is long on any machine.
    slow = "import sys, time; from tackroom.compiler.cli import main\n"
    slow += "late = lambda e, a: e == 'open' and 'billing/patch' in str(a[0]) and time.sleep(0.3)\n"
    slow += "sys.addaudithook(late); main(['check', '--all'])"
    fleet.write("agents/billing/patch.yml", PRO)
    command, env = [sys.executable, "-c", slow], os.environ | {"TERM": "xterm", "NO_COLOR": "1"}
    screen, terminal = pty.openpty()
    subprocess.run(command, cwd=fleet.root, env=env, stderr=terminal, check=True)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError), open(screen, "rb", buffering=0) as reader:
        while chunk := reader.read(4096):
            shown += chunk

    assert shown.endswith(b"Checking 3/3 teams/ops/triage\r\r\x1b[KChecked 3 profiles\r\n")
    piped = subprocess.run(command, cwd=fleet.root, env=env, capture_output=True)
    assert piped.stderr == b"Checked 3 profiles\n"


# Ancestors.


@pytest.fixture
def family(fleet):
    """The profiles extend `baseline`, which a pattern matches too, each by another path."""
    fleet.write("agents/baseline/profile.yml", "{name: baseline, version: 1.2.0, abstract: true}")
    fleet.write("agents/baseline/patch.yml", "[]")
    for name, path in WHERE.items():
        fleet.add(path, name, extends=[os.path.relpath("agents/baseline", path)])
    return fleet


def test_an_abstract_member_is_checked_and_no_more(family):
    assert "baseline" in [each["name"] for each in family.json("check", "--all")["profiles"]]
    for command in ("lock", "audit", "diff", "build"):
        assert [each["name"] for each in family.json(command, "--all")["profiles"]] == NAMES
    assert family.json("ls")["unlocked"] == []
    assert family.listed("--extends", "baseline<2") == NAMES
    assert family.listed("--extends", "baseline>=2") == []


def test_a_locked_profile_cannot_leave_the_checks_by_turning_abstract(fleet):
    fleet.lock()
    fleet.write("agents/billing/profile.yml", "{name: billing, abstract: true}")

    assert "delete its tackroom.lock" in fleet.cli("lock", "--check", "--all", status=1).stderr
    assert fleet.listed() == NAMES


def test_ls_tells_an_ancestor_from_a_bundle(family):
    family.lock()

    assert "with --extends" in family.cli("ls", "--bundle", "baseline<2", status=1).stderr
    assert "with --bundle" in family.cli("ls", "--extends", "org", status=1).stderr


def test_a_changed_bundle_is_reported_once_though_only_a_pin_knows_its_files(fleet):
    fleet.lock()
    fleet.cli("pin", "v1", "-p", "agents/support")
    shutil.rmtree(fleet.home)
    fleet.write("org/helper.py", "OURS = True")

    [change] = lock_workspace(fleet.root, check=True).document["changes"]

    assert change["profiles"] == NAMES
    assert change["summary"].endswith("(helper.py)")


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("patch.yml", "- {id: model, merge: {modle: x}}"),
        ("patch.yml", "- {id: persona, merge: {file: !path gone.md}}"),
        ("patch.yml", "- {id: ["),
        ("profile.yml", "{name: baseline, abstract: true, extends: [../gone]}"),
        ("profile.yml", "{name: baseline, abstract: true, bundles: [{path: ../gone}]}"),
        ("profile.yml", "{name: baseline, abstract: true, policy: {include: [gone.yml]}}"),
        ("profile.yml", "{name: baseline, abstract: true, policy: {require: [gone]}}"),
        ("profile.yml", "{name: baseline, abstract: maybe}"),
    ],
)
def test_a_fault_in_an_ancestor_is_reported_once(family, file, text):
    family.write(f"agents/baseline/{file}", text)

    shared = lock_workspace(family.root).document["diagnostics"]

    assert shared
    assert all(set(found["profiles"]) >= set(NAMES) for found in shared), shared


def test_a_change_in_an_ancestor_is_reported_once(family):
    role = "- insert: [{id: role, name: base/prompt-section, config: {file: !path role.md}}]\n"
    family.write("agents/baseline/role.md", "Be brief.")
    family.write("agents/baseline/patch.yml", role + "- {id: tool-bash, disabled: true}")
    family.write("agents/support/role.md", "Be patient.")
    family.write("agents/support/patch.yml", role.replace("id: role", "id: own-role"))
    family.lock()
    family.write("agents/baseline/role.md", "Be kind.")
    family.write("agents/baseline/patch.yml", role + PRO)
    family.write("extra/bundle.yml", "{name: extra, version: 1.0.0}")
    family.write("rules.yml", "require: [sandbox]")
    more = {"bundles": [{"path": "../../extra"}], "policy": {"include": ["../../rules.yml"]}}
    baseline = {"name": "baseline", "version": "1.3.0", "abstract": True, **more}
    family.write("agents/baseline/profile.yml", yaml.safe_dump(baseline))

    changes = family.json("diff", "--all")["changes"]

    assert all(change["profiles"] == NAMES for change in changes), changes
    subjects = {change["subject"] for change in changes}
    assert subjects >= {"role.md of baseline", "bundle extra", "model.config.model", "tool-bash"}


# All the locks, or none.


def test_lock_all_writes_what_lock_would_and_each_profile_can_roll_back(fleet):
    fleet.lock()
    lock = fleet.root / "teams/ops/triage/tackroom.lock"
    first = lock.read_bytes()
    lock.chmod(0o640)
    fleet.write("org/patch.yml", PRO)

    assert not lock_workspace(fleet.root, check=True).ok
    assert "Locked 3 profiles, of which 3 changed" in fleet.cli("lock", "--all").stderr

    assert not check_lock(lock.parent).changed
    assert lock.stat().st_mode & 0o777 == 0o640
    fleet.cli("rollback", "-p", lock.parent)
    assert lock.read_bytes() == first


def test_one_bad_profile_keeps_every_lock_from_being_written(fleet):
    fleet.lock()
    fleet.write("org/patch.yml", PRO)
    fleet.write("teams/ops/triage/patch.yml", TYPO)
    before = fleet.files()

    said = fleet.cli("lock", "--all", status=1).stderr

    assert "1 of 3 profiles (triage); no lock was written" in said
    assert fleet.files() == before


def test_a_lock_that_cannot_be_written_puts_the_others_back(fleet):
    fleet.lock()
    fleet.write("org/patch.yml", PRO)
    (fleet.root / "agents/support/tackroom.lock").unlink()
    (last := fleet.root / "teams/ops/triage/tackroom.lock").unlink()
    last.mkdir()
    before = fleet.files()

    assert "no lock was changed" in fleet.cli("lock", "--all", status=1).stderr
    fleet.cli("check", "--all")

    assert fleet.files() == before


# The plan is change 0, six files are staged, change 7 decides, and six are renamed into place.
@pytest.mark.parametrize(("point", "is_done"), [(4, False), (7, False), (8, True), (11, True)])
def test_after_a_kill_the_next_command_finds_all_the_locks_or_none(fleet, point, is_done):
    fleet.lock()
    for path in WHERE.values():
        fleet.write(f"{path}/patch.yml", PRO)

    assert fleet.killed_at(point, "lock", "--all").returncode == -signal.SIGKILL

    rows = [read_lock(fleet.root / path).rows["model"] for path in WHERE.values()]
    assert [row.config["model"] == "deepseek-v4-pro" for row in rows] == [is_done] * 3
    assert len(list(fleet.home.glob("history/*/[0-9].json"))) == (6 if is_done else 3)
    assert not list(fleet.root.parent.rglob(".staged-*"))


def test_finishing_a_killed_lock_leaves_alone_a_lock_that_changed_since(fleet):
    fleet.lock()
    fleet.write("org/patch.yml", PRO)
    fleet.killed_at(10, "lock", "--all")
    pulled = fleet.write("agents/support/tackroom.lock", "{}")

    assert "finished writing the locks" in fleet.cli("check", "--all").stderr
    assert pulled.read_text() == "{}"


def test_the_locks_are_written_though_the_home_cannot_be(fleet):
    fleet.env["TACKROOM_HOME"] = str(fleet.write(fleet.workspace / "file", "") / "home")

    assert fleet.cli("lock", "--all").stderr.count("no generation is recorded") == 1
    assert lock_workspace(fleet.root, check=True).ok


def test_an_upgrade_may_name_a_bundle_that_only_some_profiles_have(fleet):
    fleet.add("agents/billing", "billing", bundles=["base", "headless"])

    fleet.cli("lock", "--all", "--upgrade", "org")

    assert "did you mean 'org'?" in fleet.cli("lock", "--all", "--upgrade", "orgs", status=1).stderr


# Testing and building.


def test_each_profile_is_tested_and_a_shared_failure_is_shown_once(fleet):
    fleet.write("agents/support/tests/refund.yml", "{task: Refund., replies: [{text: Done.}]}")
    fleet.cli("test", "--all", "--update")
    only = fleet.json("test", "--all", "refund")["profiles"]
    assert [len(each["scenarios"]) for each in only] == [0, 2, 0]

    fleet.write("org/patch.yml", PRO)
    said = fleet.cli("test", "--all", status=1).stdout

    assert said.count("failed  manifest  in billing, support, triage") == 1
    assert "failed  refund  in support" in said
    assert "run `tackroom test --all --update`" in said


def test_a_stale_profile_does_not_keep_the_others_from_being_built(fleet):
    fleet.lock()
    fleet.write("agents/billing/patch.yml", PRO)

    built = fleet.json("build", "--all", "-o", "out", status=1)

    assert reach(built["diagnostics"]) == [("LOCK_DRIFT", ["billing"])]
    paths = [each["artifact"]["path"] for each in built["profiles"] if each["ok"]]
    assert paths == ["out/support-1.0.0.tar.zst", "out/triage-1.0.0.tar.zst"]
    fleet.cli("verify", paths[1])


def test_no_artifact_takes_the_place_of_another(fleet):
    fleet.add("agents/billing", "help-desk")
    fleet.add("agents/support", "Help_Desk")
    fleet.lock()

    said = fleet.cli("build", "--all", "--format", "wheel", "-o", "out", status=1).stderr

    assert "help_desk-1.0.0-py3-none-any.whl is the artifact of agents/billing already" in said
    assert "names a folder" in fleet.cli("build", "--all", "-o", "a.tar.zst", status=2).stderr


# ls.


@pytest.fixture
def varied(fleet):
    server = "- insert: [{id: time, name: mcp/stdio, config: {command: mcp-server-time}}]\n"
    fleet.add("agents/support", "support", bundles=["base", "headless", "mcp"])
    fleet.write("agents/support/patch.yml", server)
    fleet.write("teams/ops/triage/patch.yml", PRO + "- {id: tool-bash, disabled: true}")
    fleet.lock()
    return fleet


def test_ls_answers_each_filter_from_the_locks(varied):
    varied.write("org/patch.yml", "broken: [")

    assert varied.listed() == NAMES
    assert varied.listed("--plugin", "mcp/*") == ["support"]
    assert varied.listed("--bundle", "org<2") == ["billing", "triage"]
    assert varied.listed("--bundle", "org >= 1.5") == []
    assert varied.listed("--tool", "mcp__time__now") == ["support"]
    assert varied.listed("--tool", "bash", "--bundle", "org") == ["billing"]
    assert varied.listed("--access", "process") == ["support"]
    assert varied.listed("--field", "model.model=deepseek-v4-pro") == ["triage"]


def test_ls_shows_fields_and_says_which_profiles_have_no_lock(varied):
    (varied.root / "agents/billing/tackroom.lock").unlink()
    fields = ["--field", "model.config.model", "--field", "time.config.command"]

    shown, printed = varied.cli("ls", *fields), varied.json("ls", *fields)

    assert shown.stdout.splitlines()[2].split()[4:] == ["deepseek-v4-pro", "(profile)", "(unset)"]
    assert "there is no lock yet" in shown.stderr and "in: billing" in shown.stderr
    assert printed["unlocked"] == [{"name": "billing", "path": "agents/billing"}]
    assert printed["profiles"][1]["fields"] == {"model.config.model": "deepseek-v4-pro"}


def test_ls_does_not_let_a_slip_pass_for_an_answer(fleet):
    fleet.lock()
    slips = ["--tool", "Write", "--plugin", "headless", "--bundle", "bse<2"]

    said = fleet.cli("ls", *slips, "--tool", "bash", "--plugin", "mcp/*").stderr

    assert re.findall("did you mean '(.*)'", said) == ["headless/*", "base", "write"]


def test_ls_refuses_a_question_that_makes_no_sense_and_fails_on_a_damaged_lock(varied):
    assert "'org<2'" in varied.cli("ls", "--bundle", "org=2", status=2).stderr
    slip = varied.cli("ls", "--field", "model.config.modle", status=1).stderr
    assert "did you mean 'config.model'?" in slip

    varied.write("agents/billing/tackroom.lock", "{}")
    damaged = varied.cli("ls", status=1)
    assert "agents/billing/tackroom.lock" in damaged.stderr and "triage" in damaged.stdout


# The page.


@pytest.mark.skipif(not CHROMIUM, reason="there is no `chromium` on PATH")
def test_the_page_shows_where_profiles_differ_and_which_layer_did_it(varied, tmp_path):
    role = "{id: role, name: base/prompt-section, config: {file: !path role.md}}"
    markup = "</script><img src=x onerror=alert(1)>"
    varied.write("agents/billing/patch.yml", f"- {{id: model, merge: {{model: '{markup}'}}}}")
    varied.write("agents/broken/profile.yml", "name: [")
    for name, folder in WHERE.items():  # One path names another text in each.
        varied.write(f"{folder}/role.md", f"You work in {name}.")
        with (varied.root / folder / "patch.yml").open("a") as patch:
            patch.write(f"\n- insert: [{role}]")
    varied.cli("audit", "--all", "--format", "html", "-o", path := tmp_path / "a.html", status=1)
    assert str(tmp_path) not in path.read_text()

    with chromium() as browser:
        page, trouble = browser.new_page(), []
        page.on("pageerror", trouble.append)
        page.on("console", trouble.append)
        page.goto(path.as_uri())
        heads = [text.split()[0] for text in page.locator("thead th").all_inner_texts()]
        assert sorted(heads) == ["Profile", "model", "role", "time", "tool-bash"]
        assert page.inner_text(".unusual[data-row=tool-bash]") == "disabled\nprofile"
        assert page.inner_text("td[data-profile='agents/broken']") == "not audited"

        page.click("[data-profile=billing][data-row=model]")
        page.reload()
        assert f'config.model = "{markup}"\nprofile patch.yml:1' in page.inner_text("aside")
        page.fill("#search", "triage sandbox")
        assert page.locator("tbody tr").count() == 1
        assert page.locator("td[data-row=sandbox]").count() == 1
    assert not trouble
