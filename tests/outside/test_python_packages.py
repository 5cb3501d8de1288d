"""Locked Python packages, with the real uv and pex, and wheels that are built here."""

import json
import os
import shutil
import subprocess
import sys

import pytest

import wheels
from support import TACKROOM, Project
from tackroom.compiler.sdk import open_agent
from tackroom.runtime import TackroomError

PLUGIN = """
import sys
import greeting
from tackroom.runtime import plugin

@plugin
async def apply(config, scope):
    print(f"<greeting {greeting.VERSION}>", file=sys.stderr)
"""
SCRIPTED = """
- insert: [{id: scripted, name: base/scripted, config: {replies: [{text: Done.}]}}]
- {id: model, merge: {provider: scripted, model: demo}}
"""
pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
def mirror(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mirror")
    wheels.mirror_requirements(folder)
    return folder


@pytest.fixture
def index(mirror, tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    folder = shutil.copytree(mirror, tmp_path / "index", copy_function=os.link)
    for name, value in wheels.settings_for(folder, tmp_path / "uv-cache").items():
        monkeypatch.setenv(name, value)
    wheels.publish(folder, "greeting", "1.0")
    return folder


@pytest.fixture
def greeter(project, index):
    project.profile("base", "headless", python={"lock": True})
    project.plugin("greeter", PLUGIN, dependencies=["greeting"])
    project.patch(SCRIPTED)
    return project


def pins(project):
    python = json.loads((project.root / "tackroom.lock").read_text())["python"]
    return {package["name"]: package["version"] for package in python["packages"]}


def move_house(project, home):
    """Go on as on another machine."""
    project.env |= {"TACKROOM_HOME": str(home), "UV_CACHE_DIR": f"{home}-cache"}


def environments(project):
    return sorted(project.home.glob("envs/[!.]*"))


def test_a_package_stays_as_locked_through_an_upgrade_a_rollback_and_a_single_file(
    greeter, index, tmp_path
):
    greeter.cli("lock")
    wheels.publish(index, "greeting", "2.0")
    assert "Up to date" in greeter.cli("lock").stderr

    move_house(greeter, tmp_path / "fresh")
    assert "<greeting 1.0>" in greeter.run("--locked", "hi").stderr

    move_house(greeter, tmp_path / "deceived")
    wheels.publish(index, "greeting", "1.0", "print('changed')")
    refused = greeter.run("--locked", "hi", status=1).stderr
    assert "DIGEST_MISMATCH" in refused and "greeting" in refused
    assert not list(tmp_path.glob("deceived/envs/*"))
    wheels.publish(index, "greeting", "1.0")

    move_house(greeter, greeter.home)
    assert "1.0 -> 2.0" in greeter.cli("lock", "--upgrade").stdout
    assert "<greeting 2.0>" in greeter.run("--locked", "hi").stderr

    greeter.cli("rollback")
    assert "<greeting 1.0>" in greeter.run("--locked", "hi").stderr
    assert greeter.json("gc")["environments"] == 1
    assert "<greeting 1.0>" in greeter.run("--locked", "--offline", "hi").stderr

    single, again = tmp_path / "agent.pex", tmp_path / "again.pex"
    built = greeter.json("build", "--format", "pex", "-o", single)
    elsewhere = shutil.copytree(greeter.root, tmp_path / "copy")
    move_house(greeter, tmp_path / "another")
    greeter.cli("build", "--format", "pex", "-o", again, cwd=elsewhere)
    assert single.read_bytes() == again.read_bytes()

    for folder in (greeter.root, elsewhere, index, greeter.home):
        shutil.rmtree(folder)
    python = os.path.dirname(os.path.realpath(sys.executable))
    bare = {"PATH": f"{python}:/usr/bin:/bin", "HOME": str(tmp_path / "colleague")}

    def run(*arguments):
        options = {"cwd": greeter.workspace, "env": bare, "capture_output": True, "text": True}
        return subprocess.run([single, *arguments], **options)

    done = run("hi")
    assert (done.stdout, "<greeting 1.0>" in done.stderr) == ("Done.\n", True), done.stderr
    assert run("--version").stdout == f"acme-agent 1.0.0 {built['digest']}\n"


def test_the_lock_names_no_index_and_the_reports_name_each_package(greeter, index, tmp_path):
    wheels.publish(index, "greeting", "1.1", requires=["on-windows; sys_platform == 'win32'"])
    wheels.publish(index, "on-windows", "3.0")
    greeter.cli("lock")

    assert str(tmp_path) not in (greeter.root / "tackroom.lock").read_text()
    assert {"greeting": "1.1", "on-windows": "3.0"}.items() < pins(greeter).items()
    assert "click" in pins(greeter) and "tackroom" not in pins(greeter)
    audited = {package["name"]: package for package in greeter.json("audit")["packages"]}
    assert audited["on-windows"]["marker"] == 'sys_platform == "win32"'
    archive = greeter.json("build")["path"]
    greeter.cli("verify", archive)
    bill = subprocess.check_output([sys.executable, "-c", READ_BILL, archive], cwd=greeter.root)
    assert "pkg:pypi/greeting@1.1" in [each.get("purl") for each in json.loads(bill)["components"]]


READ_BILL = """
import sys, tarfile, zstandard
with zstandard.open(sys.argv[1]) as data, tarfile.open(fileobj=data, mode="r|") as tar:
    for entry in tar:
        if entry.name.endswith("sbom.cdx.json"):
            sys.stdout.buffer.write(tar.extractfile(entry).read())
"""


def test_a_changed_requirement_moves_only_its_own_pin_and_checking_needs_no_index(greeter, index):
    wheels.publish(index, "other", "1.0")
    greeter.plugin("greeter", PLUGIN, dependencies=["greeting", "other"])
    greeter.cli("lock")
    for name in ("greeting", "other"):
        wheels.publish(index, name, "2.0")
        wheels.publish(index, name, "3.0")
    greeter.plugin("greeter", PLUGIN, dependencies=["greeting>=2,<3", "other"])

    hidden = index.rename(index.with_name("away"))
    assert "greeting<3,>=2" in greeter.cli("lock", "--check", status=1).stdout
    hidden.rename(index)
    greeter.cli("lock")
    assert (pins(greeter)["greeting"], pins(greeter)["other"]) == ("2.0", "1.0")
    greeter.cli("lock", "--upgrade", "Other")
    assert (pins(greeter)["greeting"], pins(greeter)["other"]) == ("2.0", "3.0")
    shutil.rmtree(index)
    greeter.cli("lock", "--check")


def test_outdated_and_upgrade_tell_of_a_version_beyond_the_range(greeter, index):
    greeter.plugin("greeter", PLUGIN, dependencies=["greeting<2"])
    greeter.cli("lock")
    for version in ("1.1", "2.0"):
        wheels.publish(index, "greeting", version)

    [found] = [each for each in greeter.json("outdated")["packages"] if each["outdated"]]

    assert list(found.values()) == ["greeting", "1.0", "1.1", "2.0", True, "python"]
    assert "greeting stays at 1.1, and there is 2.0" in greeter.cli("lock", "--upgrade").stderr


def test_a_conflict_names_both_plugins_and_their_lines(greeter, index):
    wheels.publish(index, "greeting", "2.0")
    greeter.plugin("greeter", PLUGIN, dependencies=["greeting<2"])
    greeter.plugin("newer", PLUGIN, dependencies=["greeting>=2"])

    [problem] = greeter.json("lock", status=1)["diagnostics"]

    assert problem["code"] == "UNRESOLVABLE"
    assert [(note["message"], note["line"]) for note in problem["related"]] == [
        ("acme/greeter asks for greeting<2", 7),
        ("acme/newer asks for greeting>=2", 11),
    ]
    assert not (greeter.root / "tackroom.lock").exists()


def test_uvs_own_settings_come_before_pips(greeter, index, tmp_path, monkeypatch):
    preferred = shutil.copytree(index, tmp_path / "preferred", copy_function=os.link)
    wheels.publish(preferred, "greeting", "1.5")
    wheels.publish(index, "greeting", "2.0")
    monkeypatch.delenv("UV_NO_CONFIG")
    greeter.write("uv.toml", f"no-index = true\nfind-links = [{str(preferred)!r}]")

    greeter.cli("lock")

    assert pins(greeter)["greeting"] == "1.5"


def test_a_plugin_may_require_tackroom_itself(greeter):
    greeter.plugin("greeter", PLUGIN, dependencies=["greeting", "tackroom>=0.2"])
    greeter.cli("lock")

    assert greeter.run("--locked", "hi").stdout == "Done.\n"


def test_an_environment_that_has_lost_its_python_is_named(greeter):
    greeter.cli("lock")
    os.unlink(greeter.json("sync")["python"])

    [made] = environments(greeter)
    assert f"{made} has lost its Python" in greeter.run("--locked", "hi", status=1).stderr
    assert "delete that folder" in greeter.cli("doctor", "--locked", status=1).stdout


def test_a_merge_conflict_in_the_lock_moves_no_pin_of_either_side(greeter, index):
    wheels.publish(index, "other", "1.0")
    lock, sides = greeter.root / "tackroom.lock", []
    for needed in ("greeting", "other"):
        greeter.plugin("greeter", PLUGIN, dependencies=[needed])
        greeter.cli("lock")
        sides.append(lock.read_text())
    lock.write_text("<<<<<<< HEAD\n{}=======\n{}>>>>>>> theirs\n".format(*sides))
    for name in ("greeting", "other"):
        wheels.publish(index, name, "2.0")
    greeter.plugin("greeter", PLUGIN, dependencies=["greeting", "other"])

    greeter.cli("lock")

    assert (pins(greeter)["greeting"], pins(greeter)["other"]) == ("1.0", "1.0")


def test_parallel_jobs_share_one_environment_and_sync_prepares_for_offline(greeter):
    greeter.cli("lock")
    assert "tackroom sync" in greeter.run("--locked", "--offline", "hi", status=1).stderr

    jobs = [greeter.start("--locked", "hi") for _ in range(3)]

    assert [job.communicate()[0] for job in jobs] == ["Done.\n"] * 3
    [made] = greeter.home.glob("envs/*")
    assert not list(greeter.home.glob("running/[!.]*"))
    shutil.rmtree(made)
    assert greeter.json("sync") == {"python": str(made / "bin/python")}
    greeter.run("--locked", "--offline", "hi")


def test_each_target_is_tried_on_its_own_packages(greeter, index):
    breaks = "    assert greeting.VERSION == '1.0'\n"
    greeter.plugin("greeter", PLUGIN + breaks, dependencies=["greeting"])
    greeter.write("tests/hello.yml", "{task: hi, replies: [{text: Hello.}]}")
    greeter.cli("lock")
    wheels.publish(index, "greeting", "2.0")
    greeter.cli("lock", "--upgrade")

    targets = greeter.json("eval", "1", ".", "--runs", "2", status=1)["targets"]
    [culprit] = greeter.json("bisect", "1", "--scenario", "hello")["culprits"]

    assert [(each["passed"], each["errors"]) for each in targets] == [(2, 0), (0, 2)]
    assert (culprit["before"], culprit["after"]) == ("1.0", "2.0")


def test_scenarios_archives_and_wheels_run_on_the_locked_packages(greeter, index, tmp_path):
    greeter.write("tests/hello.yml", "{task: hi, replies: [{text: Hello.}]}")
    greeter.cli("lock")
    wheels.publish(index, "greeting", "2.0")
    assert "<greeting 1.0>" in greeter.cli("test", "--update").stderr
    archive = greeter.root / greeter.json("build")["path"]
    assert "<greeting 1.0>" in greeter.cli("run", "-p", archive, "hi").stderr

    said = greeter.cli("build", "--format", "wheel").stderr
    own, wheel = (
        next(greeter.root.glob(f"dist/{name}-*.whl")) for name in ("tackroom/tackroom", "acme*")
    )
    assert f"pip install {own.relative_to(greeter.root)} {wheel.relative_to(greeter.root)}" in said
    venv, uv = tmp_path / "venv", os.path.join(os.path.dirname(TACKROOM), "uv")
    subprocess.run([uv, "venv", "-q", "--python", sys.executable, venv], check=True)
    install = [uv, "pip", "install", "-q", "--python", venv, "--no-index", "-f", index]
    subprocess.run([*install, own, wheel], check=True)
    bare = {"PATH": "/usr/bin:/bin", "TACKROOM_HOME": str(tmp_path / "colleague")}
    command = [venv / "bin/acme-agent", "hi"]
    done = subprocess.run(command, cwd=greeter.workspace, env=bare, capture_output=True, text=True)
    assert "<greeting 1.0>" in done.stderr and done.stdout == "Done.\n"

    subprocess.run([*install, "greeting==2.0"], check=True)
    with_uv = os.environ | bare | {"PATH": f"{os.path.dirname(uv)}:/usr/bin:/bin"}
    done = subprocess.run(command, env=with_uv, cwd=tmp_path, capture_output=True, text=True)
    assert "<greeting 1.0>" in done.stderr


def test_an_archive_keeps_its_environment_from_gc_for_as_long_as_it_exists(greeter, tmp_path):
    greeter.cli("lock")
    archive = tmp_path / "agent.tar.zst"
    greeter.cli("build", "-o", archive)
    colleague = Project(tmp_path / "colleague")
    colleague.cli("sync", "-p", archive)

    assert colleague.json("gc")["environments"] == 0
    archive.unlink()
    assert colleague.json("gc")["environments"] == 1
    assert not environments(colleague)


@pytest.mark.anyio
async def test_the_sdk_refuses_and_names_the_differences(greeter):
    greeter.cli("lock")

    with pytest.raises(TackroomError, match=r"greeting is missing, and 1\.0 is locked") as raised:
        async with open_agent(greeter.root, locked=True, home=greeter.home):
            pass

    assert raised.value.code == "PACKAGES_DIFFER"


def test_a_process_that_has_the_locked_packages_makes_no_environment(project, index):
    project.write("org/profile.yml", "{name: org, abstract: true, python: {lock: true}}")
    project.profile("base", "headless", extends=["org"])
    project.patch(SCRIPTED)
    project.cli("lock")

    assert project.run("--locked", "hi").stdout == "Done.\n"
    assert "click" in pins(project) and not environments(project)
