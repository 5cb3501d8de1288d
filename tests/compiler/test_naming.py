"""What a profile's name means, when several places have a profile of that name."""

import shutil
from pathlib import Path

import pytest

from tackroom.compiler import build_profile, compile_profile, lock_profile
from tackroom.compiler.sdk import open_agent
from tackroom.runtime import TackroomError


@pytest.fixture
def checkout(project, monkeypatch):
    monkeypatch.chdir(project.workspace)
    return project.workspace


def name_of(profile):
    return compile_profile(profile).manifest.name


@pytest.mark.parametrize("kind", ["profile", "folder with a lock", "lock", "archive"])
def test_a_name_that_the_checkout_also_has_is_refused(project, checkout, kind):
    lock = lock_profile(project.root).path
    if kind == "profile":
        shutil.copytree(project.root, "review")
    elif kind == "folder with a lock":
        Path("review").mkdir()
        shutil.copy(lock, "review")
    else:
        shutil.copy(lock if kind == "lock" else build_profile(project.root).path, "review")

    with pytest.raises(TackroomError) as refused:
        compile_profile("review")

    assert refused.value.code == "AMBIGUOUS_PROFILE"
    assert "./review" in refused.value.hint
    assert "shipped:review" in refused.value.hint
    assert name_of("shipped:review") == "review"


@pytest.mark.anyio
async def test_run_diff_and_the_sdk_refuse_it_alike(project, checkout):
    shutil.copytree(project.root, "review")

    for command in (["run", "-p", "review", "hi"], ["diff", "-p", project.root, "review"]):
        assert "shipped:review" in project.cli(*command, cwd=checkout, status=1).stderr
    with pytest.raises(TackroomError, match="shipped:review"):
        async with open_agent("review"):
            pass
    assert name_of("./review") == name_of(Path("review")) == "acme-agent"


def test_a_folder_or_file_that_is_no_profile_hides_nothing(checkout):
    Path("web").mkdir()
    Path("review").write_text("#!/bin/sh\n")

    assert [name_of("web"), name_of("review")] == ["web", "review"]


def test_a_folder_cannot_take_a_prefixed_name(project, checkout):
    for name in ("shipped:review", "shipped:other", "home:other"):
        shutil.copytree(project.root, name)

    assert name_of("shipped:review") == "review"
    assert name_of("./shipped:review") == "acme-agent"
    for name in ("shipped:other", "home:other", "shipped:", f"shipped:{project.root}"):
        with pytest.raises(TackroomError, match="no profile named"):
            compile_profile(name)


def test_a_home_profile_comes_before_a_shipped_one_and_says_so(project, checkout):
    shutil.copytree(project.root, project.home / "profiles" / "review")

    assert name_of("review") == name_of("home:review") == "acme-agent"
    assert name_of("shipped:review") == "review"
    assert "not shipped:review" in project.cli("check", "-p", "review").stderr


def test_a_home_profile_is_ambiguous_only_beside_another_folder(project, checkout, monkeypatch):
    shutil.copytree(project.root, project.home / "profiles" / "mine")
    assert project.json("diff", "mine") == project.json("diff", ".")
    shutil.copytree(project.root, "mine")

    with pytest.raises(TackroomError, match="home:mine"):
        compile_profile("mine")
    monkeypatch.chdir(project.home / "profiles")
    assert name_of("mine") == "acme-agent"


def test_init_and_completion_know_the_prefix(project, checkout):
    project.cli("init", "review", "--from", "shipped:review", cwd=checkout)

    def offered(typed):
        words = {"COMP_WORDS": f"tackroom run -p {typed}", "COMP_CWORD": "3"}
        project.env |= {"_TACKROOM_COMPLETE": "bash_complete", **words}
        return project.cli(cwd=checkout).stdout.split()

    assert offered("rev") == ["plain,./review"]
    assert offered("shipped:r") == ["plain,shipped:review"]
