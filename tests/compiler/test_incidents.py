"""Finding what changed, and going back, in a fresh clone with an empty home."""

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
def project(project):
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
