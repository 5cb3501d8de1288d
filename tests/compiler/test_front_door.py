"""The command, the API and the SDK give one answer, since each asks `Project`."""

import asyncio
import hashlib
import shutil

import pytest

from tackroom.compiler import (
    CompileError,
    audit_profile,
    build_profile,
    check_lock,
    compile_profile,
    lock_profile,
    read_lock,
)
from tackroom.compiler.sdk import open_agent
from tackroom.runtime import TackroomError

SCRIPTED = """
- insert: [{id: script, name: base/scripted, config: {replies: [{text: WORD}]}}]
- {id: model, merge: {provider: scripted}}
"""


def say(project, word):
    project.patch(SCRIPTED.replace("WORD", word))


@pytest.fixture
def project(project):
    say(project, "one")
    project.cli("lock")
    return project


def booted_by_the_sdk(place, project, **options):
    async def run():
        async with open_agent(place, home=project.home, cwd=project.workspace, **options) as agent:
            return agent.session.header["manifestDigest"], (await agent.ask("Hi")).text

    return asyncio.run(run())


def booted_by_the_command(place, project, *flags):
    said = project.cli("run", "-p", place, *flags, "Hi", cwd=project.workspace).stdout
    sessions = project.json("session", "list", cwd=project.workspace)
    return sessions[0]["manifestDigest"], said.strip()


def place_of(kind, project):
    if kind == "archive":
        return build_profile(project.root, home=project.home).path
    if kind == "profile":
        return project.root
    folder = project.root.with_name("only")
    folder.mkdir()
    shutil.copy(project.root / "tackroom.lock", folder)
    return folder if kind == "folder with a lock" else folder / "tackroom.lock"


@pytest.mark.parametrize("kind", ["profile", "folder with a lock", "lock", "archive"])
def test_they_boot_audit_and_check_the_same_thing(project, kind):
    digest = read_lock(project.root).digest
    place = place_of(kind, project)

    assert booted_by_the_command(place, project) == (digest, "one")
    assert booted_by_the_sdk(place, project) == (digest, "one")
    assert read_lock(place).digest == digest
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project.root)  # Reports name files from the current folder.
        assert audit_profile(place).document == project.json("audit", "-p", place)
        compiled = compile_profile(place)
    assert compiled.ok == (kind in ("profile", "archive"))
    checked = project.json("check", "-p", place, status=0 if compiled.ok else 1)
    assert checked["diagnostics"] == [found.to_json() for found in compiled.diagnostics]


def test_neither_passes_over_layers_that_a_lock_cannot_take(project):
    place, setting = place_of("lock", project), "model.config.model=other"

    refused = project.cli("run", "-p", place, "--set", setting, "Hi", status=1).stderr
    with pytest.raises(TackroomError) as raised:
        booted_by_the_sdk(place, project, sets=[setting])

    assert raised.value.message in refused


DOORS = {
    "run": lambda project: booted_by_the_command(project.root, project)[0],
    "sdk": lambda project: booted_by_the_sdk(project.root, project)[0],
    "locked sdk": lambda project: booted_by_the_sdk(project.root, project, locked=True)[0],
    "compile_profile": lambda project: compile_profile(project.root).manifest.digest,
    "read_lock": lambda project: read_lock(project.root).digest,
    "check_lock": lambda project: check_lock(project.root).manifest.digest,
    "audit_profile": lambda project: audit_profile(project.root).manifest.digest,
    "build_profile": lambda project: build_profile(project.root).manifest.digest,
}


@pytest.mark.parametrize("door", DOORS)
def test_each_finishes_a_rollback_that_was_interrupted(project, door):
    first = read_lock(project.root).digest
    say(project, "two")
    lock_profile(project.root)
    assert project.killed_at(1, "rollback").returncode < 0
    assert "two" in (project.root / "patch.yml").read_text()

    assert DOORS[door](project) == first
    assert "one" in (project.root / "patch.yml").read_text()


def test_the_api_locks_and_finds_drift_as_the_command_does(project, monkeypatch):
    monkeypatch.chdir(project.root)
    assert not check_lock().changed
    say(project, "two")
    before = (project.root / "tackroom.lock").read_bytes()

    drift, said = check_lock(), project.json("lock", "--check", status=1)

    assert (project.root / "tackroom.lock").read_bytes() == before
    assert said == {
        "changed": True,
        "digest": drift.manifest.digest,
        "changes": [change.to_json() for change in drift.changes],
        "diagnostics": [found.to_json() for found in drift.diagnostics],
    }
    with pytest.raises(TackroomError) as stale:
        build_profile()
    assert stale.value.code == "LOCK_DRIFT"

    locked = lock_profile()

    assert (locked.changed, locked.diagnostics) == (True, [])
    assert [change.to_json() for change in locked.changes] == said["changes"]
    assert project.json("lock", "--check")["digest"] == locked.manifest.digest
    assert [entry["generation"] for entry in project.json("history")] == [1, 2]


def test_check_lock_gives_what_lock_writes_where_the_home_stays_out(project):
    project.profile("base", "headless", lock_home=False)
    project.write(project.home / "patch.yml", "- {id: model, merge: {model: mine}}")

    written = project.json("lock")["digest"]

    assert check_lock(project.root).manifest.digest == written
    assert compile_profile(project.root).manifest.rows["model"].config["model"] == "mine"


@pytest.mark.parametrize("kind", ["archive", "wheel"])
def test_the_api_builds_the_bytes_that_the_command_builds(project, kind, tmp_path):
    built = build_profile(project.root, format=kind, output=f"{tmp_path}/api/")

    assert built.sha256 == project.json("build", "--format", kind)["sha256"]
    assert built.sha256 == hashlib.sha256(built.path.read_bytes()).hexdigest()


@pytest.mark.parametrize(
    ("patch", "options", "code"),
    [
        ("- {id: modle, disabled: true}", {}, "UNKNOWN_ROW"),
        ("- {id: deepseek, merge: {api_key: sk-0123456789abcdef0123}}", {}, "LITERAL_CREDENTIAL"),
        ("- {id: model, config: {provider: deepseek}}", {"strict": True}, "DROPPED_KEYS"),
    ],
)
def test_what_the_command_will_not_lock_the_api_will_not_either(project, patch, options, code):
    before = (project.root / "tackroom.lock").read_bytes()
    project.patch(patch)

    with pytest.raises(CompileError) as raised:
        lock_profile(project.root, **options)

    assert code in [found.code for found in raised.value.diagnostics]
    assert code in project.cli("lock", *(f"--{flag}" for flag in options), status=1).stderr
    assert (project.root / "tackroom.lock").read_bytes() == before


def test_an_audit_is_ok_exactly_where_the_command_exits_with_0(project):
    project.patch("- {id: permissions, merge: {preset: danger-full-access}}")

    assert audit_profile(project.root).ok
    assert not audit_profile(project.root, strict=True).ok
    project.cli("audit")
    project.cli("audit", "--strict", status=1)


def test_one_string_in_place_of_a_list_is_refused(project):
    with pytest.raises(TypeError, match="list"):
        compile_profile(project.root, sets="model.config.model=x")
