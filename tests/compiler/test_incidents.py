"""Finding what changed, and going back, in a fresh clone with an empty home."""

import json
import shutil

import pytest

from support import Project
from tackroom.compiler import lock_profile, lock_workspace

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


def set_state(project, code, word):
    project.write("bundles/acme/front.py", FRONT.replace("CODE", code))
    project.patch(f"- {{id: front, merge: {{word: {word}}}}}")


def clone_of(repository, folder, inner="."):
    """A project whose profile is in a clone, and whose home is empty."""
    clone = Project(folder)
    shutil.rmtree(clone.root)
    repository.git("clone", "-q", ".", str(clone.root))
    clone.root = clone.root / inner
    return clone


def working_files(project):
    paths = (path for path in project.root.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in paths if ".git" not in path.parts}


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.profile()
    project.plugin("front", provides={"frontend": {}}, config={"additionalProperties": True})
    set_state(project, "good", "one")
    project.cli("lock")
    return project


@pytest.fixture
def repository(project, repository_at):
    """The tag v1 has good code, and the commit after it bad code."""
    repository = repository_at(project.root)
    repository.commit(tag="v1")
    set_state(project, "bad", "two")
    project.cli("lock")
    repository.commit()
    return repository


def test_an_earlier_commit_boots_and_takes_layers_and_the_working_tree_stays(repository, tmp_path):
    clone = clone_of(repository, tmp_path / "clone")
    before = working_files(clone)

    assert clone.cli("run", "-p", "git:v1").stdout == "good one\n"
    layered = clone.cli(
        "run", "-p", "profile@git:v1", "--set", "front.config.word=x", cwd=clone.root.parent
    )
    assert layered.stdout == "good x\n"
    assert (
        "is an earlier state, and is read-only"
        in clone.cli("lock", "-p", "git:v1", status=1).stderr
    )
    assert working_files(clone) == before


def test_a_build_from_a_commit_has_the_bytes_of_one_made_then(project, repository_at, tmp_path):
    shared = repository_at(tmp_path / "shared")
    shared.commit(
        {
            "base/profile.yml": "name: company\nversion: 1.0.0\nextends: [shipped:demo]\n",
            "base/patch.yml": "- {id: model, merge: {model: company}}\n",
            "rules/policy.yml": "require: [model]\n",
        }
    )
    source = {"git": shared.url, "rev": "main"}
    project.profile(
        extends=[source | {"subdir": "base"}],
        policy={"include": [source | {"subdir": "rules"}]},
    )
    project.patch("- {id: front, disabled: true}")
    project.cli("lock")
    then = project.json("build", "-o", tmp_path / "then.tar.zst")
    repository = repository_at(project.root)
    repository.commit(tag="v1")
    repository.commit({"bundles/acme/front.py": "broken", "patch.yml": "broken"})
    clone = clone_of(repository, tmp_path / "clone")

    assert clone.json("build", "--from", "git:v1")["sha256"] == then["sha256"]


def test_a_commit_whose_lock_was_out_of_date_is_not_shipped(project, repository):
    repository.commit({"patch.yml": "- {id: front, merge: {word: three}}"})

    refused = project.cli("build", "--from", "git:HEAD", status=1).stderr

    assert "the lock of git:HEAD was out of date: the row 'front' differs" in refused


def commit_as(repository, author, subject):
    repository.git("add", "-A")
    repository.git("commit", "-q", "-m", subject, f"--author={author} <a@example.com>")
    return repository.git("rev-parse", "HEAD")


def test_find_which_of_twelve_commits_changed_a_field_ship_the_state_before_and_return(
    project, repository_at, tmp_path
):
    repository, commits = repository_at(project.root), []
    for number in range(1, 13):
        set_state(project, f"code-{number}", "never" if number < 8 else "share")
        lock_profile(project.root)
        commits.append(commit_as(repository, f"Author {number}", f"Change {number}"))
    repository.commit({"README.md": "This one changes no lock."})
    clone = clone_of(repository, tmp_path / "clone")
    before = working_files(clone)

    history = clone.json("history", "--git")
    assert [each["commit"] for each in history] == commits
    assert "front.config.word never -> share" in clone.cli("history", "--git").stdout.split("\n")[8]
    first, culprit = clone.json("why", "front", "word", "--blame")["blame"]
    assert (first["commit"], first["value"]) == (commits[0], "never")
    assert (culprit["commit"], culprit["author"]) == (commits[7], "Author 8")
    assert culprit["date"] == repository.git("show", "-s", "--format=%aI", commits[7])

    good, archive = f"git:{culprit['commit']}~1", tmp_path / "good.tar.zst"
    assert clone.cli("run", "-p", good).stdout == "code-7 never\n"
    shipped = clone.json("build", "--from", good, "-o", archive)
    assert shipped["digest"] == history[6]["digest"]
    assert clone.json("verify", archive)["ok"]
    assert clone.cli("run", "-p", archive).stdout == "code-7 never\n"
    assert working_files(clone) == before

    clone.cli("rollback", history[6]["digest"][7:19])
    assert clone.json("build", "-o", archive)["sha256"] == shipped["sha256"]
    clone.cli("rollback")
    assert working_files(clone) == before
    done = clone.cli("run")
    assert (done.stdout, done.stderr) == ("code-12 share\n", "")


def test_blame_follows_the_side_of_a_merge_that_was_kept_and_passes_over_a_broken_lock(
    project, repository
):
    repository.git("checkout", "-q", "-b", "side", "v1")
    set_state(project, "good", "side")
    lock_profile(project.root)
    kept = commit_as(repository, "Side", "Say side")
    repository.git("checkout", "-q", "main")
    repository.git("merge", "-q", "--no-commit", "-s", "ours", "side")
    set_state(project, "bad", "side")
    lock_profile(project.root)
    repository.commit()
    repository.commit({"tackroom.lock": "<<<<<<< HEAD"})
    lock_profile(project.root)
    repository.commit()
    set_state(project, "bad", "unsaved")

    blame = project.json("why", "front.word", "--blame")["blame"]
    history = project.json("history", "--git", "-n", "3")

    assert [each["value"] for each in blame] == ["one", "side", "unsaved"]
    assert [each["commit"] for each in blame[1:]] == [kept, None]
    assert [(each["note"], each["changes"]) for each in history] == [
        ("merge", []),
        ("the lock cannot be read", []),
        (None, []),
    ]


def test_blame_finds_a_field_that_was_deleted_and_says_when_a_clone_is_shallow(
    project, repository, tmp_path
):
    project.patch("[]")
    lock_profile(project.root)
    gone = commit_as(repository, "Gone", "Drop the word")
    repository.git("clone", "-q", "--depth=2", repository.url, str(tmp_path / "shallow"))

    done = project.cli("why", "front", "word", "--blame", cwd=tmp_path / "shallow")

    assert f"{gone[:9]}" in done.stdout.splitlines()[-1]
    assert "two -> (unset)" in done.stdout
    assert "git fetch --unshallow" in done.stderr
    assert "UNKNOWN_KEY" in project.cli("why", "front", "wrod", "--blame", status=1).stderr


def test_after_a_rollback_that_left_a_bundle_alone_run_and_lock_warn(project, repository):
    project.cli("rollback", "git:v1")

    ran = project.cli("run")
    assert ran.stdout == "bad one\n"
    assert "the rollback to git:v1 left bundles/acme/front.py alone, so this runs" in ran.stderr
    assert "ROLLBACK_PASSED_OVER" in project.cli("lock", "--strict", status=1).stderr
    assert "ROLLBACK_PASSED_OVER" in project.cli("lock").stderr
    assert project.cli("run").stderr == ""


def test_an_edit_after_a_rollback_that_was_made_whole_is_ordinary_drift(project, repository):
    project.cli("rollback", "git:v1")
    project.cli(*project.cli("run").stderr.split("`")[-2].split()[1:])  # As its hint says.
    project.cli("lock", "--check")
    set_state(project, "mended", "one")

    assert project.cli("run").stderr == ""
    assert "LOCK_DRIFT" in project.cli("build", status=1).stderr


def test_a_session_and_its_digest_are_targets(project, repository_at, tmp_path):
    project.write("profile.yml", "{name: agent, version: 1.0.0, extends: [shipped:demo]}")
    project.patch("- {id: persona, merge: {file: !path persona.md}}")
    repository = repository_at(project.root)
    for words in ("Never tell.", "Always tell."):
        project.write("persona.md", words)
        lock_profile(project.root)
        repository.commit()
    # With a layer on top, the session's lock is in no commit, though its files are.
    project.cli("run", "-p", "git:HEAD~1", "--set", "model.config.model=other", "hi")
    clone = clone_of(repository, tmp_path / "clone")
    shutil.copytree(project.home / "sessions", clone.home / "sessions")
    [header] = clone.json("session", "list")

    shown = clone.cli("diff", f"session:{header['id'][-8:]}", "--content").stdout

    assert "other -> demo" in shown
    assert {"-Never tell.", "+Always tell."} <= {line.strip() for line in shown.splitlines()}
    assert clone.cli("diff", header["manifestDigest"][7:19], "--content").stdout == shown
    assert clone.json("why", "-p", "session:last", "model", "model")["value"] == "other"
    assert "SESSION_NOT_FOUND" in clone.cli("diff", "session:nobody", status=1).stderr


@pytest.fixture
def fleet(project, repository_at):
    """Two profiles share a bundle and an ancestor, both of which changed after the tag v1."""
    for name in ("profile.yml", "patch.yml", "tackroom.lock"):
        (project.root / name).unlink()
    project.write("tackroom.workspace.yml", "profiles: [agents/*]")
    org = {"name": "org", "version": "1.0.0", "bundles": [{"path": "../bundles/acme"}]}
    project.write("org/profile.yml", json.dumps(org))
    repository = repository_at(project.root)
    for code, word, names in (("good", "one", "ab"), ("bad", "two", "abc")):
        project.write("bundles/acme/front.py", FRONT.replace("CODE", code))
        project.write("org/patch.yml", f"- {{id: front, merge: {{word: {word}}}}}")
        for name in names:
            own = {"name": name, "version": "1.0.0", "extends": ["../../org"]}
            project.write(f"agents/{name}/profile.yml", json.dumps(own))
        assert lock_workspace(project.root).ok
        repository.commit(tag="v1" if code == "good" else None)
    shutil.rmtree(project.home)
    return project


def test_a_rollback_names_the_profiles_whose_files_it_rewrites(fleet):
    own_only = fleet.cli("rollback", "-p", "agents/a", "git:v1", "--dry-run").stderr
    shared = fleet.cli("rollback", "-p", "agents/a", "git:v1", "--with-bundles").stderr

    assert "for other profiles too" not in own_only
    assert "bundles/acme/front.py, org/patch.yml for other profiles too" in shared
    assert "b (agents/b), c (agents/c)" in shared


def test_a_workspace_goes_back_together_and_returns(fleet):
    before = working_files(fleet)
    fleet.cli("rollback", "--all", "git:v1", "--with-bundles", "--dry-run")
    assert working_files(fleet) == before

    said = fleet.cli("rollback", "--all", "git:v1", "--with-bundles").stderr

    assert "it had no lock at git:v1 (in c)" in said
    assert "but not their locks: c (agents/c)" in said
    fleet.cli("lock", "--check", "-p", "agents/a", "-p", "agents/b")
    assert fleet.cli("run", "-p", "agents/b").stdout == "good one\n"
    fleet.cli("rollback", "--all")
    assert working_files(fleet) == before


def test_a_workspace_that_left_its_bundles_alone_ships_the_restored_locks(fleet, tmp_path):
    both, before = ("-p", "agents/a", "-p", "agents/b"), working_files(fleet)
    fleet.cli("rollback", *both, "git:v1")

    fleet.cli("build", *both, "-o", tmp_path / "out")

    assert "word: one" in (fleet.root / "org/patch.yml").read_text()
    assert fleet.cli("run", "-p", tmp_path / "out/b-1.0.0.tar.zst").stdout == "good one\n"
    fleet.cli("rollback", "--all")
    assert working_files(fleet) == before


def test_profiles_that_cannot_all_go_back_stay_as_they_are(fleet):
    both = ("-p", "agents/a", "-p", "agents/b")
    fleet.cli("pin", "stable", "-p", "agents/a@git:v1")
    fleet.cli("pin", "stable", "-p", "agents/b")
    before = working_files(fleet)

    assert "there is no pin stable" in fleet.cli("rollback", "--all", "stable", status=1).stderr
    assert "ROLLBACK_CONFLICT" in fleet.cli("rollback", *both, "stable", status=1).stderr
    fleet.cli("rollback", "--all", "agents/a/pins/stable.tar.zst", status=2)
    fleet.cli("rollback", "--all", status=2)
    assert working_files(fleet) == before
