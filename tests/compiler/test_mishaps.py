"""Damaged files, missing places and killed commands each get a plain answer."""

import itertools
import json
import pwd
import shutil

import pytest
from filelock import FileLock

from tackroom.compiler import compile_profile, lock_profile, lock_workspace, read_lock
from tackroom.runtime import TackroomError
from tackroom.runtime.session import Event, Session, user_message

HELLO = [{"text": "Hello."}]


def test_a_user_without_a_home_can_compile(project, monkeypatch):
    def unknown(uid):
        raise KeyError(uid)

    for name in ("HOME", "TACKROOM_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", unknown)

    assert compile_profile(project.root).ok


def test_a_home_that_cannot_be_written_stops_only_sessions(project, repository, tmp_path):
    repository.commit({"bundle.yml": "{name: tools, version: 1.0.0, plugins: {}}"})
    project.profile("base", "headless", {"git": repository.url})
    project.write("prompt.md", "Be brief.")
    project.patch("""
        - insert:
            - {id: brief, name: base/prompt-section, config: {file: !path prompt.md}}
            - {id: canned, name: base/scripted, config: {replies: [{text: Hello.}]}}
        - {id: model, merge: {provider: scripted}}
    """)
    # Below a file, since permissions do not hold back root.
    project.env["TACKROOM_HOME"] = str(project.root / "prompt.md" / "home")
    project.env["TMPDIR"] = str(project.home)

    assert "no generation is recorded" in project.cli("lock").stderr
    project.cli("build", "-o", "agent.tar.zst")
    run = ("run", "-p", "agent.tar.zst", "Hi")
    assert "set TACKROOM_HOME" in project.cli(*run, status=1).stderr
    assert project.cli(*run, "--set", f"store.config.root={tmp_path}/s").stdout == "Hello.\n"
    assert not list(project.home.iterdir())


def test_a_stray_file_in_the_history_is_named_and_left(project):
    lock_profile(project.root)
    [first] = project.home.glob("history/*/1.json")
    stray = shutil.copy(first, first.with_name("1 (copy).json"))

    for command in (["history"], ["gc", "--keep", "1"]):
        assert str(stray) in project.cli(*command).stderr
    assert stray.exists()


def test_a_copied_generation_has_the_number_of_its_file(project):
    lock_profile(project.root)
    [first] = project.home.glob("history/*/1.json")
    shutil.copy(first, first.with_name("7.json"))

    assert [entry["generation"] for entry in project.json("history")] == [1, 7]


@pytest.mark.parametrize("text", ["", "[]", "null", '{"files": 1}'])
def test_a_damaged_journal_is_named(project, text):
    lock_profile(project.root)
    [folder] = project.home.glob("history/*/")
    journal = project.write(project.home / "journals" / f"{folder.name}.json", text)

    with pytest.raises(TackroomError, match=journal.name):
        compile_profile(project.root)


def test_a_truncated_pin_stays_in_the_history(project):
    lock_profile(project.root)
    project.cli("pin", "v1")
    pin = project.root / "pins/v1.tar.zst"
    pin.write_bytes(pin.read_bytes()[:1000])

    done = project.cli("history")

    assert done.stdout.splitlines()[-1].split() == ["-", "-", "v1", "cannot", "be", "read"]
    assert "pins/v1.tar.zst" in done.stderr
    sound, damaged = project.json("history")
    assert (damaged["generation"], damaged["pins"], damaged.keys()) == (None, ["v1"], sound.keys())
    assert "pins/v1.tar.zst" in project.cli("rollback", "v1", status=1).stderr


@pytest.mark.parametrize("lock", [lock_profile, lock_workspace])
def test_locking_fills_the_cache_of_history_which_says_the_same_without(project, lock):
    project.write("tackroom.workspace.yml", "profiles: [.]")
    for steps in (5, 6, 5):
        project.patch(f"- {{id: loop, merge: {{max_steps: {steps}}}}}")
        lock(project.root)
    [cache] = project.home.glob("cache/history/*")
    listed = project.json("history")

    assert len(cache.read_text().splitlines()) == 3  # Only the first was left to `history`.
    assert [entry["changes"] for entry in listed] == [[], *[["loop.config.max_steps"]] * 2]
    cache.write_text("[]")
    assert project.json("history") == listed


def test_rollback_brings_a_comment_back(project):
    for text in ("# first\n", "# second\n", "# second\n"):
        project.patch(text)
        lock_profile(project.root)

    for expected in ("# first\n", "# second\n"):
        project.cli("rollback")
        assert (project.root / "patch.yml").read_text() == expected


@pytest.mark.parametrize("command", [["lock"], ["pin", "v1", "--force"]])
def test_the_next_command_removes_a_killed_ones_draft(project, tmp_path, command):
    lock_profile(project.root)
    if command == ["lock"]:
        project.patch("- {id: loop, merge: {max_steps: 5}}")
    killed = (project.killed_at(point, *command) for point in itertools.count())

    while next(killed).returncode:
        if list(tmp_path.rglob("*.tmp")):
            break

    assert list(tmp_path.rglob("*.tmp"))
    compile_profile(project.root)
    assert not list(tmp_path.rglob("*.tmp"))


def test_a_draft_that_is_being_written_stays_and_so_does_a_users_file(project):
    draft, own = project.write(".tackroom.lock.0123abcd.tmp", ""), project.write(".notes.tmp", "")

    with FileLock(draft):
        compile_profile(project.root)
        assert draft.exists()
    compile_profile(project.root)

    assert (draft.exists(), own.exists()) == (False, True)


@pytest.mark.parametrize("key", ["manifestDigest", "delegationDepth"])
def test_a_header_that_lacks_a_field_is_named_by_its_file(project, key):
    project.ask("Hi", replies=HELLO, sets=["store.config.compress=false"])
    [log] = project.home.glob("sessions/*/session.jsonl")
    log.write_text(log.read_text().replace(f'"{key}"', '"other"', 1))

    assert log.parent.name in project.cli("session", "list").stderr
    said = project.cli("session", "show", log.parent.name, status=1).stderr
    assert f"{log} is corrupt: its header has no {key}" in said


def test_a_block_from_a_later_release_asks_for_an_upgrade():
    message = {**user_message(""), "content": [{"type": "image", "url": "cat.png"}]}
    session = Session({"version": 1, "id": "one"})

    with pytest.raises(TackroomError, match="'image'") as stored:
        session.load(Event("user/message", 0, 0, message, "append"))
    with pytest.raises(TackroomError) as appended:
        session.append("user/message", message, surface_op="append")

    assert (stored.value.code, appended.value.code) == ("UNSUPPORTED_FORMAT", "INVALID_EVENT")


@pytest.mark.parametrize("command", [["test"], ["session", "list", "-p", "."]])
def test_a_store_that_lacks_a_method_is_named_by_its_file(project, command):
    source = """
        from tackroom.runtime import plugin

        class Hollow:
            pass

        @plugin
        async def apply(config, scope):
            scope.provide("store", Hollow())
    """
    project.plugin("hollow", source, insert=False, provides={"store": {"version": "1.0.0"}})
    project.patch("- {id: store, use: acme/hollow}")

    said = project.cli(*command, status=1).stderr

    assert "'Hollow' object has no attribute" in said
    assert str(project.root / "bundles/acme/hollow.py") in said


def test_the_cause_that_ssh_gives_is_shown(project, repository, monkeypatch):
    script = """
        #!/bin/sh
        echo "Warning: Permanently added 'git.invalid' (ED25519) to the list of known hosts." >&2
        echo "git@git.invalid: Permission denied (publickey)." >&2
        exit 255
    """
    (ssh := project.write("ssh", script)).chmod(0o755)
    monkeypatch.setenv("GIT_SSH_COMMAND", str(ssh))
    project.profile({"git": "git@git.invalid:tools.git"})

    [problem] = project.compile().diagnostics

    assert problem.message.endswith("tools.git: git@git.invalid: Permission denied (publickey).")


def test_lock_refuses_more_than_an_archive_can_hold(project):
    project.plugin("big")
    with project.write("bundles/acme/weights.bin", "").open("wb") as file:
        file.truncate(260 * 2**20)

    said = project.cli("lock", status=1).stderr

    assert "the limit is 256 MiB; the largest is weights.bin" in said
    assert not (project.root / "tackroom.lock").exists()
    assert not (project.home / "store").exists()


def test_sarif_has_its_schema_and_describes_each_rule(project):
    project.patch("[{id: lop, disabled: true}, {id: loop, name: base/bash, disabled: false}]")

    report = json.loads(project.cli("check", "--format", "sarif", status=1).stdout)

    assert report["$schema"].endswith("sarif-2.1.0.json")
    rules = report["runs"][0]["tool"]["driver"]["rules"]
    assert [rule["id"] for rule in rules] == ["NAME_MISMATCH", "UNKNOWN_ROW"]
    for rule in rules:
        assert all(rule[key]["text"] for key in ("shortDescription", "fullDescription", "help"))


def test_a_new_bundle_that_cannot_be_listed_leaves_nothing(project):
    project.plugin("first")

    assert "DUPLICATE_BUNDLE" in project.cli("bundle", "new", "other/acme", status=1).stderr
    assert not (project.root / "other").exists()


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ({"txt": "Hi"}, "reply 1 has the unknown key 'txt'"),
        ("Hi", "not a mapping"),
        ({"text": "Hi", "repeat": "2"}, "'2' as its `repeat`"),
        ({"tool_calls": {"name": "read"}}, "as its `tool_calls`"),
        ({"fault": "cutt"}, "unknown fault"),
        ({"tool_calls": [{"tool": "read"}]}, "without a name"),
    ],
)
def test_a_slip_in_a_scripted_reply_is_explained(project, reply, words):
    with pytest.raises(TackroomError, match=words):
        project.ask("Hi", replies=[reply])


def test_the_sdk_refuses_one_string_for_sets(project):
    with pytest.raises(TypeError, match="not one string"):
        project.ask("Hi", replies=HELLO, sets="loop.config.max_steps=5")


def test_a_shipped_profile_says_that_it_has_no_lock():
    with pytest.raises(TackroomError, match="init DIR --from headless"):
        read_lock("headless")
