import json
import shutil

import jsonschema
import pytest

from support import REPOSITORY, Project
from tackroom.compiler import diff, read_lock

FRONT = """
from tackroom.runtime import plugin

class Front:
    def __init__(self, config):
        self.config = config

    async def run(self, arguments):
        texts = [open(path).read() for path in self.config.get("files", ())]
        print("v1", self.config.get("limit"), *texts)
        return 0

@plugin
async def apply(config, scope):
    scope.provide("frontend", Front(config))
"""


@pytest.fixture
def project(project):
    project.profile()
    project.plugin("front", FRONT, provides={"frontend": {}}, config={"additionalProperties": True})
    project.patch("- {id: front, merge: {limit: 5}}\n")
    return project


def lock(project):
    return (project.root / "tackroom.lock").read_text()


def edit_code(project):
    project.write("bundles/acme/front.py", FRONT.replace("v1", "v2"))


def test_copies_in_other_folders_and_with_crlf_lock_to_the_same_bytes(project, tmp_path):
    project.env["NO_FORKS"] = "1"  # Forks would share one order of sets.
    project.write("prompt.md", "Be brief.\n")
    project.patch("- {id: front, merge: {files: [!path prompt.md]}}\n")
    twin = Project(tmp_path / "else where")
    shutil.copytree(project.root, twin.root, dirs_exist_ok=True)
    for path in twin.root.rglob("*.*"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    for junk in (".env", "__pycache__/front.pyc", "dist/a.whl"):
        twin.write(f"bundles/acme/{junk}", "junk")
    project.cli("lock")
    twin.cli("lock", "-p", twin.root, cwd=tmp_path)

    assert lock(project) == lock(twin)
    assert str(tmp_path) not in lock(project)
    schema = json.loads((REPOSITORY / "schemas/lock.schema.json").read_text())
    jsonschema.validate(json.loads(lock(project)), schema)
    (twin.root / "tackroom.lock").write_bytes(lock(twin).replace("\n", "\r\n").encode())
    twin.cli("lock", "--check")


def test_a_comment_changes_nothing_and_a_value_changes_a_few_lines(project):
    project.cli("lock")
    before, old = lock(project), read_lock(project.root)
    project.patch("# Why five?\n\n- {id: front, merge: {limit: 5}}\n")
    project.cli("lock", "--check")
    project.patch("- {id: front, merge: {limit: 6}}\n")
    assert "front.config.limit  5 -> 6  profile" in project.cli("lock", "--check", status=1).stdout
    assert lock(project) == before
    project.cli("lock")
    assert len(set(lock(project).split("\n")) - set(before.split("\n"))) == 3
    [change] = diff(old, read_lock(project.root))
    assert (change.subject, change.before, change.after) == ("front.config.limit", 5, 6)


def test_code_that_raises_on_import_compiles_and_fails_only_at_boot(project):
    project.write("bundles/acme/front.py", "raise RuntimeError('boom')")
    project.cli("lock")
    said = project.run("--locked", status=1).stderr
    assert "row 'front' (acme/front, introduced by bundle:acme)" in said
    assert "RuntimeError: boom at" in said


def test_edited_code_is_drift_and_never_runs_locked(project):
    project.cli("lock")
    edit_code(project)

    assert "front.py" in project.cli("lock", "--check", status=1).stdout
    done = project.run("--locked")
    assert (done.stdout, "the store" in done.stderr) == ("v1 5\n", True)
    assert project.run().stdout == "v2 5\n"

    for stored in (project.home / "store").glob("*/front.py"):
        stored.write_text(FRONT.replace("v1", "tampered"))
    done = project.run("--locked", status=1)
    assert (done.stdout, "DIGEST_MISMATCH" in done.stderr) == ("", True)


def test_locked_runs_apply_no_layer_and_use_the_locked_files(project):
    project.write("prompt.md", "old")
    project.patch("- {id: front, merge: {limit: 5, files: [!path prompt.md]}}")
    project.cli("lock")
    project.write("prompt.md", "new")
    project.write(project.home / "patch.yml", "- {id: front, merge: {limit: 9}}")
    assert project.run("--locked").stdout == "v1 5 old\n"
    assert project.run().stdout == "v1 9 new\n"
    project.run("--locked", "--set", "front.config.limit=1", status=2)


def test_a_hand_edited_lock_is_refused_and_lock_mends_it(project):
    project.cli("lock")
    good = lock(project)
    project.write("tackroom.lock", good.replace('"limit": 5', '"limit": 7'))
    assert "edited by hand" in project.run("--locked", status=1).stderr
    project.cli("lock", "--check", status=1)
    project.write("tackroom.lock", f"<<<<<<< HEAD\n{good}=======\n{good}>>>>>>> theirs\n")
    assert "merge-conflict" in project.cli("lock", "--check", status=1).stderr
    project.cli("lock")
    assert lock(project) == good


def test_a_personal_setting_in_the_lock_is_named_with_the_way_out(project):
    home = project.write(project.home / "patch.yml", "- {id: front, merge: {limit: 9}}")
    assert "layer home, which changes front" in project.cli("lock").stderr
    home.unlink()

    done = project.cli("lock", "--check", status=1)
    assert "front.config.limit  9 -> 5  home" in done.stdout
    assert "--no-home" in done.stderr

    project.write(home, "- {id: front, merge: {limit: 9}}")
    project.profile(lock_home=False)
    project.cli("lock")
    assert read_lock(project.root).rows["front"].config == {"limit": 5}
    assert project.run().stdout == "v1 9\n"


def test_check_names_the_flags_that_the_lock_was_made_with(project):
    flags = [
        "--patch",
        project.write(project.workspace / "ci.yml", "[]"),
        "--set",
        "front.config.limit=1",
    ]
    project.cli("lock", *flags)
    project.cli("lock", "--check", *flags)
    said = project.cli("lock", "--check", status=1).stderr
    assert "made with --patch ci.yml --set front.config.limit=1" in said


def test_a_literal_credential_runs_but_is_never_shown_or_locked(project):
    secret = "hunter2-correct-horse"
    project.patch(f"""
        - {{id: front, merge: {{api_key: {secret}, limit: "postgres://me:{secret}@db/x"}}}}
        - {{id: front, merge: {{api_key: !env [KEY, ""]}}}}
    """)
    assert project.run().stdout == f"v1 postgres://me:{secret}@db/x\n"
    for command in (["dump"], ["dump", "--json"], ["why", "front", "api_key"], ["check"]):
        done = project.cli(*command)
        assert secret not in done.stdout + done.stderr
    said = project.cli("lock", status=1).stderr
    assert (secret in said, "`!env NAME`" in said) == (False, True)
    assert not (project.root / "tackroom.lock").exists()

    project.patch("- {id: front, merge: {stop_token: !plain <|the end|>.}}")
    project.cli("lock")


def test_a_lock_from_another_release_names_the_version_to_install(project):
    project.profile("base")
    manifest = project.compile().manifest
    body = json.loads(json.dumps(manifest.document))
    del body["digest"]
    body["bundles"][0] |= {"source": {"tackroom": "0.0.9"}, "digest": "sha256:" + "0" * 64}
    project.write("tackroom.lock", json.dumps(manifest.seal(body).document))
    assert (
        "install tackroom 0.0.9, or run `tackroom lock`" in project.run("--locked", status=1).stderr
    )


@pytest.mark.parametrize(
    "written",
    [
        "api_key: !env [K, hunter2hunter2]",
        "api_key: !env ghp_hunter2hunter2abcdefghijk",
        "password: 12345678",
        "args: [--api-key, hunter2hunter2]",
        "env: {DB_PASS: hunter2hunter2}",
        "password: !hunter2hunter2",
        "password: *hunter2hunter2",
    ],
)
def test_a_credential_in_disguise_is_neither_locked_nor_shown(project, written):
    project.patch(f"- id: front\n  merge:\n    {written}\n")
    said = project.cli("lock", status=1).stderr
    assert ("hunter2" in said, "12345678" in said) == (False, False)


def test_a_credential_in_a_schemas_default_is_not_locked(project):
    headers = {"type": "object", "default": {"api_key": "hunter2hunter2"}}
    project.plugin("front", config={"properties": {"headers": headers, "limit": {}}})
    assert "LITERAL_CREDENTIAL" in project.cli("lock", status=1).stderr
