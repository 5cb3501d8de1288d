"""A lock, an archive and a generation as format 1 stored them. Never rewrite these samples."""

import shutil
from pathlib import Path

from tackroom.compiler.locking.history import History

SAMPLES = Path(__file__).parent / "v1"
ARCHIVE = SAMPLES / "frozen.tar.zst"


def test_the_lock_opens_with_its_whole_history(project):
    found = project.json("why", "-p", SAMPLES / "tackroom.lock", "front", "config.words")
    assert [(change["layer"], change["op"], change["value"]) for change in found["history"]] == [
        ("bundle:acme", "default", ["default"]),
        ("profile", "append", ["default", "profile"]),
        ("cli:1", "set", ["cli", "profile"]),
    ]


def test_the_archive_verifies_boots_and_takes_more_layers(project):
    project.cli("verify", ARCHIVE)
    assert project.cli("run", "-p", ARCHIVE).stdout == "cli profile 1 kept\n"
    assert (
        project.cli("run", "-p", ARCHIVE, "--set", "front.config.count=2").stdout
        == "cli profile 2 kept\n"
    )


def test_the_generation_is_listed_and_restored(project):
    history = History(project.root, project.home)
    history.folder.mkdir(parents=True)
    shutil.copy(SAMPLES / "generation.json", history.path(1))
    project.cli("run", "-p", ARCHIVE)  # Puts its content in the store.
    assert project.json("history")[0]["version"] == "1.0.0"
    project.cli("rollback", "1", "--with-bundles")
    assert (project.root / "tackroom.lock").read_bytes() == (SAMPLES / "tackroom.lock").read_bytes()
    [change] = project.json("lock", "--set", "front.config.words[0]=cli")["changes"]
    assert (change["subject"], change["before"], change["after"]) == ("format", 1, 2)
