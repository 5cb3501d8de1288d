"""Generations, pins and rollback."""

import itertools
import shutil

import pytest

from support import Project

FRONT = """
from tackroom.runtime import plugin

class Front:
    async def run(self, arguments):
        print("CODE", self.config["word"])
        return 0

@plugin
async def apply(config, scope):
    scope.provide("frontend", front := Front())
    front.config = config
"""


def set_version(project, name):
    project.write("bundles/acme/front.py", FRONT.replace("CODE", f"code-{name}"))
    (project.root / "patch.yml").write_bytes(
        f"# {name}\r\n- {{id: front, merge: {{word: {name}}}}}\r\n".encode()
    )


def files(project):
    found = (
        p
        for p in project.root.rglob("*")
        if p.is_file() and "/." not in str(p.relative_to(project.root.parent))
    )
    return {str(path.relative_to(project.root)): path.read_bytes() for path in found}


@pytest.fixture
def project(project):
    project.profile()
    project.plugin("front", provides={"frontend": {}}, config={"additionalProperties": True})
    set_version(project, "v1")
    project.cli("lock")
    return project


def test_pin_change_clone_roll_back_and_roll_forward(project, repository_at, tmp_path):
    repository = repository_at(project.root)
    project.cli("pin", "v1")
    repository.commit()
    v1 = files(project)
    set_version(project, "v2")
    shown = project.cli("diff", "v1").stdout
    assert "front.config.word  v1 -> v2" in shown
    assert "(front.py)" in shown
    project.cli("lock")
    repository.commit()

    clone = Project(tmp_path / "runner")
    shutil.rmtree(clone.root)
    repository.git("clone", "-q", ".", str(clone.root))
    v2 = files(clone)
    clone.cli("lock", "--check")
    assert clone.cli("diff", "git:origin/main").stdout == ""
    assert "(front.py)" in clone.cli("diff", "git:origin/main~1").stdout
    assert "v2 -> v1" in clone.cli("rollback", "v1", "--dry-run").stdout
    assert files(clone) == v2

    assert (
        "bundles/acme differs from the restored lock (front.py)"
        in clone.cli("rollback", "v1").stderr
    )
    assert files(clone) == {**v1, "bundles/acme/front.py": v2["bundles/acme/front.py"]}
    assert clone.run("--locked").stdout == "code-v1 v1\n"
    clone.cli("rollback")
    assert files(clone) == v2
    assert clone.run("--locked").stdout == "code-v2 v2\n"

    shutil.rmtree(clone.home), shutil.rmtree(clone.root / "pins")
    clone.cli("rollback", "git:HEAD~1")
    assert clone.run("--locked").stdout == "code-v1 v1\n"


def test_locked_code_is_found_in_pins_when_the_home_is_empty(project):
    project.cli("pin", "v1")
    set_version(project, "v2")
    assert "out of date" in project.cli("pin", "v2", status=1).stderr
    shutil.rmtree(project.home)
    done = project.run("--locked")
    assert (done.stdout, "pins/v1.tar.zst" in done.stderr) == ("code-v1 v1\n", True)
    project.cli("lock")
    assert "--force" in project.cli("pin", "v1", status=1).stderr


def test_with_bundles_restores_a_state_that_passes_check_and_is_undone_whole(project):
    v1 = files(project)
    set_version(project, "v2")
    project.write("bundles/acme/extra.py", "# only in v2")
    project.cli("lock")
    set_version(project, "unlocked")
    project.write("bundles/acme/.env", "KEEP=1")
    edited = files(project)

    project.cli("rollback", "--with-bundles")
    assert files(project) == v1
    assert (project.root / "bundles/acme/.env").exists()
    project.cli("lock", "--check")
    project.cli("rollback")
    assert files(project) == edited


def test_history_lists_changes_targets_resolve_and_gc_keeps_what_is_needed(project):
    assert "no previous generation" in project.cli("rollback", status=1).stderr
    project.cli("lock")
    for name in ("v2", "v3"):
        set_version(project, name)
        project.cli("lock")
    listed = project.json("history")
    assert [(g["generation"], g["current"]) for g in listed] == [(1, False), (2, False), (3, True)]
    assert "front.config.word" in listed[1]["changes"]
    assert "v1 -> v2" in project.cli("diff", listed[0]["digest"][7:19], "2").stdout
    assert "nothing is known as '9'" in project.cli("rollback", "9", status=1).stderr

    assert project.json("gc")["contents"] == 0
    freed = project.json("gc", "--keep", "2")
    assert (freed["generations"], freed["contents"]) == (1, 1)
    project.cli("rollback")
    assert project.run("--locked").stdout == "code-v2 v2\n"


def test_a_rollback_that_is_killed_at_any_point_ends_in_the_old_state_or_the_new(project, tmp_path):
    old_state = files(project)
    set_version(project, "v2")
    project.cli("lock")
    set_version(project, "unlocked")
    new_state, outcomes = files(project), []
    backups = [
        (folder, shutil.copytree(folder, tmp_path / f"{folder.name}.bak"))
        for folder in (project.root, project.home)
    ]
    for point in itertools.count():
        done = project.killed_at(point, "rollback", "--with-bundles")
        project.cli("history")
        assert files(project) in (old_state, new_state)
        outcomes.append(files(project) == old_state)
        if outcomes[-1]:
            project.cli("rollback")
            assert files(project) == new_state
        if done.returncode == 0:
            break
        for folder, backup in backups:
            shutil.rmtree(folder), shutil.copytree(backup, folder)
    assert (outcomes[0], outcomes[1], len(outcomes) > 6) == (False, True, True)


def test_a_linked_patch_is_restored_from_git_by_its_content(project, repository_at):
    repository = repository_at(project.root.parent)
    shared = (project.root / "patch.yml").rename(project.workspace / "shared.yml")
    (project.root / "patch.yml").symlink_to("../work/shared.yml")
    before = shared.read_bytes()
    repository.commit()
    set_version(project, "v2")
    project.cli("rollback", "git:HEAD")
    assert (shared.read_bytes(), (project.root / "patch.yml").is_symlink()) == (before, True)
