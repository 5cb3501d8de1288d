"""What a user stored with 0.1.0 still opens and runs. `freeze_samples.py` made the samples.

Everything goes through the installed command, and boots 0.1.0's own bundles from stored copies.
"""

import hashlib
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
import zstandard
from conversation import PATCH, REPLIES, TASKS
from drivers import acp, chat, web

from support import REPOSITORY, TACKROOM, call, calls

SAMPLES = Path(__file__).parent / "release-0.1.0"
ARCHIVE = SAMPLES / "acme-agent.tar.zst"
PIN = SAMPLES / "profile/pins/v1.tar.zst"
WHEEL = SAMPLES / "acme_agent-0.1.0-py3-none-any.whl"
EVERYTHING = SAMPLES / "everything.tar.zst"
LOCK = (SAMPLES / "profile/tackroom.lock").read_bytes()

DRIVERS = {"acp": acp, "chat": chat, "web": web}
COUNT = call("acme_count", text="a be sea deep")
TURN = [
    calls(
        call("write", file_path="note.txt", content="Ship on Friday.\n"),
        call("bash", command="cat note.txt", description="Show the note"),
        COUNT,
    ),
    {"text": "Done."},
]


def history_name(profile):
    """0.1.0 names a profile's history after the profile's place."""
    return f"{profile.name}-{hashlib.sha256(os.fsencode(profile)).hexdigest()[:16]}"


def files_in(archive):
    data = zstandard.ZstdDecompressor().stream_reader(archive.read_bytes()).read()
    with tarfile.open(fileobj=io.BytesIO(data)) as tar:
        return {entry.name: tar.extractfile(entry).read() for entry in tar if entry.isfile()}


@pytest.fixture
def upgraded(project):
    """The profile and the home of someone who has just upgraded from 0.1.0."""
    shutil.copytree(SAMPLES / "profile", project.root, dirs_exist_ok=True)
    with tarfile.open(SAMPLES / "home.tar.xz") as home:
        home.extractall(project.home, filter="data")
    history = project.home / "history"
    frozen = history / history_name(Path("/tmp/sample/acme-agent"))
    frozen.rename(history / history_name(project.root.resolve()))
    return project


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder with the wheel installed in it."""
    folder = tmp_path_factory.mktemp("site")
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--no-deps"]
    subprocess.run([*pip, "--target", folder, WHEEL], check=True, capture_output=True)
    return folder


@pytest.fixture
def launch(project, request):
    """Run an artifact as its user would, in a home that starts empty."""

    def run(artifact, *arguments):
        command = [TACKROOM, "run", "-p", artifact]
        if artifact == WHEEL:
            site = request.getfixturevalue("site")
            command = [site / "bin/acme-agent"]
            project.env["PYTHONPATH"] = str(site)
        return subprocess.run(
            [*command, *arguments],
            cwd=project.workspace,
            env=os.environ | project.env,
            capture_output=True,
            text=True,
        )

    return run


def check_turn(done, server, *, rules="Answer in plain English.", count="3"):
    assert (done.returncode, done.stdout) == (0, "Done.\n"), done.stderr
    system, *_, shown, counted = server.records[-1]["body"]["messages"]
    assert rules in system["content"]
    assert "Ship on Friday." in shown["content"]
    assert counted["content"] == count


def test_the_lock_boots_the_release_s_own_adapters(upgraded, serve):
    server = serve(TURN)
    upgraded.env["PYTHONPROFILEIMPORTTIME"] = "1"

    done = upgraded.run("--locked", "Go.")

    check_turn(done, server)
    assert "httptools" in done.stderr
    assert upgraded.json("session", "list")[0]["manifestDigest"] == json.loads(LOCK)["digest"]


def test_the_lock_alone_explains_itself(project):
    lock = SAMPLES / "profile/tackroom.lock"
    found = project.json("why", "-p", lock, "acme-tool", "config.min_length")
    assert (found["value"], found["set_by"]["layer"]) == (2, "profile")
    for report in ("dump", "audit", "graph"):
        assert "house-rules" in project.cli(report, "-p", lock, "--json").stdout


def test_the_pin_boots_the_state_that_it_kept(launch, serve):
    server = serve(TURN)
    check_turn(launch(PIN, "Go."), server, rules="Answer in English.", count="4")


@pytest.mark.parametrize("artifact", [ARCHIVE, WHEEL], ids=["archive", "wheel"])
class TestBuiltArtifact:
    def test_it_boots_in_an_empty_home(self, artifact, launch, serve):
        server = serve(TURN)
        check_turn(launch(artifact, "Go."), server)

    def test_it_takes_a_patch_and_then_a_set(self, artifact, launch, serve, project):
        server = serve(TURN)
        patch = project.write(
            "more.yml",
            """
            - {id: acme-tool, merge: {min_length: 3}}
            - insert: [{id: extra, name: base/prompt-section, config: {text: Be brief.}}]
            """,
        )

        done = launch(artifact, "--patch", patch, "--set", "acme-tool.config.min_length=4", "Go.")

        check_turn(done, server, count="1")
        assert "Be brief." in server.records[-1]["body"]["messages"][0]["content"]

    def test_its_policy_and_its_schemas_still_bind(self, artifact, launch):
        sealed = launch(artifact, "--set", "permissions.config.preset=read-only", "Go.")
        mistyped = launch(artifact, "--set", "acme-tool.config.min_length=long", "Go.")
        assert (sealed.returncode, mistyped.returncode) == (1, 1)
        assert "POLICY_VIOLATION" in sealed.stderr
        assert "INVALID_CONFIG" in mistyped.stderr


@pytest.mark.parametrize("artifact", [PIN, ARCHIVE, WHEEL, EVERYTHING], ids=lambda path: path.name)
def test_artifacts_verify(project, artifact):
    project.cli("verify", artifact)


@pytest.mark.parametrize("store", ["jsonl", "sqlite"])
def test_a_session_opens_whole_and_resumes_on_today_s_bundles(upgraded, serve, store):
    choice = ["--set", f"store.use=base/{store}-store"]
    expected = list(map(json.loads, (SAMPLES / f"session-{store}.jsonl").read_text().splitlines()))
    session = expected[0]["id"]
    exported = upgraded.cli("session", "export", session, *choice).stdout
    assert list(map(json.loads, exported.splitlines())) == expected
    assert "house-rules" in upgraded.cli("session", "show", session, *choice).stdout

    server = serve([calls(COUNT), {"text": "Still three."}])
    assert upgraded.run(*choice, "--resume", session, "Again.").stdout == "Still three.\n"

    messages = server.records[-1]["body"]["messages"]
    note, *counts = [message["content"] for message in messages if message["role"] == "tool"]
    assert "Ship on Friday." in note
    assert counts == ["3", "3"]
    assert upgraded.json("session", "verify", "--all", *choice)[0]["requests"] == 4


def test_the_history_rolls_back_to_a_generation_that_boots_and_forward_again(upgraded, serve):
    pinned = files_in(PIN)
    first, second = upgraded.json("history")
    assert first["digest"] == json.loads(pinned["tackroom.lock"])["digest"]
    assert second["digest"] == json.loads(LOCK)["digest"]

    upgraded.cli("rollback", "--with-bundles")

    for name in ("tackroom.lock", "patch.yml", "bundles/acme/tool.py"):
        assert (upgraded.root / name).read_bytes() == pinned[name]
    server = serve(TURN)
    check_turn(upgraded.run("--locked", "Go."), server, rules="Answer in English.", count="4")

    upgraded.cli("rollback")

    for name in ("tackroom.lock", "patch.yml", "rules.md", "bundles/acme/tool.py"):
        assert (upgraded.root / name).read_bytes() == (SAMPLES / "profile" / name).read_bytes()


def test_a_new_lock_can_be_compared_with_the_old_one_and_undone(upgraded, serve):
    upgraded.patch("- {id: acme-tool, merge: {min_length: 4}}")
    upgraded.cli("lock")
    assert "min_length" in upgraded.cli("diff", "2", "3").stdout
    upgraded.cli("gc")

    upgraded.cli("rollback")

    assert (upgraded.root / "tackroom.lock").read_bytes() == LOCK
    server = serve(TURN)
    check_turn(upgraded.run("--locked", "Go."), server)


def test_a_fresh_clone_rolls_back_to_the_pin(project, serve):
    shutil.copytree(SAMPLES / "profile", project.root, dirs_exist_ok=True)
    project.cli("rollback", "v1")
    server = serve(TURN)
    check_turn(project.run("--locked", "Go."), server, rules="Answer in English.", count="4")


def test_the_scaffolded_test_of_a_bundle_passes(upgraded):
    command = [sys.executable, "-m", "pytest", "-q", "bundles/acme"]
    done = subprocess.run(command, cwd=upgraded.root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.fixture
def shipped(tmp_path):
    """A folder with each bundle that 0.1.0 shipped."""
    for name, data in files_in(EVERYTHING).items():
        (tmp_path / "old" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "old" / name).write_bytes(data)
    return tmp_path / "old/bundles"


def test_every_module_of_every_shipped_bundle_imports(shipped):
    # A guest module runs in a process of its own, without tackroom.
    files = [file for file in shipped.rglob("*.py") if file.parent.name != "guest"]
    modules = [".".join(file.relative_to(shipped.parent).with_suffix("").parts) for file in files]
    assert len({module.split(".")[1] for module in modules}) == 16

    command = [sys.executable, "-c", f"import {', '.join(modules)}"]
    done = subprocess.run(command, cwd=shipped.parent, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr


def test_the_other_shipped_bundles_do_their_work(project, launch, serve):
    notes = {"command": sys.executable, "args": [str(REPOSITORY / "tests/bundles/mcp/notes.py")]}
    patch = project.write(
        "more.yml",
        json.dumps(
            [
                {"id": "notes", "disabled": False, "config": notes},
                {"id": "preset-standard", "merge": {"hide": []}},
                {"id": "approval", "append": {"allow": ["mcp__notes__echo"]}},
            ]
        ),
    )
    made = [
        call("mcp__notes__echo", text="from the server"),
        call("shell", command="echo from the shell", description="Greet"),
        call("run_code", code="print('from a program')", description="Greet"),
        call("subagent", prompt="Greet.", description="Greet"),
    ]
    server = serve([calls(*made), {"text": "from a subagent"}, {"text": "Done."}])

    done = launch(EVERYTHING, "--patch", patch, "Go.")

    assert (done.returncode, done.stdout) == (0, "Done.\n"), done.stderr
    last = [record for record in server.records if record["n"]][-1]
    shown = [message["content"] for message in last["body"]["messages"][-4:]]
    sources = ["the server", "the shell", "a program", "a subagent"]
    for source, text in zip(sources, shown, strict=True):
        assert f"from {source}" in text


@pytest.mark.parametrize("name", DRIVERS)
def test_the_release_s_front_ends_hold_a_conversation(project, serve, shipped, monkeypatch, name):
    # A driver runs a profile's folder, where a local bundle may not have a shipped one's name.
    for file in (shipped / name / "bundle.yml", shipped / name / "patch.yml"):
        file.write_text(file.read_text().replace(f"name: {name}", f"name: old-{name}", 1))
    project.profile("base", {"path": f"../old/bundles/{name}"})
    monkeypatch.setattr(project, "profile", lambda *bundles: None)
    project.patch(PATCH)
    server = serve(REPLIES)

    DRIVERS[name].play(project)

    assert server.records[-1]["body"]["messages"][-1]["content"] == TASKS[-1]
    assert (project.workspace / "note.txt").read_text() == "kept"
