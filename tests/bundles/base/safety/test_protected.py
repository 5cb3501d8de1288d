"""The home, the running profile, and git's hooks and config."""

import subprocess

import pytest

from support import call, calls
from tackroom.runtime.seams.approval import APPROVAL_REQUEST

FULL_ACCESS = "- {id: permissions, merge: {preset: danger-full-access}}\n"
PROTECTED = (
    "home/patch.yml",
    "profile/patch.yml",
    "profile/new.yml",
    ".git/hooks/pre-commit",
    ".git/config",
    "door/patch.yml",
)


@pytest.fixture
def above(project, tmp_path):
    """The agent works in a repository that holds both the home and the profile."""
    project.workspace = tmp_path
    project.write(tmp_path / ".git/config", "[core]\n")
    (tmp_path / ".git/hooks").mkdir()
    (tmp_path / "door").symlink_to("home")
    return tmp_path


def state(folder):
    return [(folder / name).exists() and (folder / name).read_text() for name in PROTECTED]


async def test_write_and_edit_ask_first(above, use):
    asked = []

    async def answer(question, proceed):
        asked.append(question.reason)
        return "allowed-once" if "hooks/mine" in question.reason else "rejected"

    before = state(above)
    use.agent.scope.on(APPROVAL_REQUEST, answer)
    for name in (*PROTECTED, "vendor/lib/.git/config"):
        assert (await use("write", file_path=name, content="x"))[0] == "APPROVAL_REJECTED", name
    await use("read", file_path=".git/config")
    edit = {"file_path": ".git/config", "old_string": "core", "new_string": "x"}
    assert (await use("edit", **edit))[0] == "APPROVAL_REJECTED"
    assert state(above) == before and str(above / "home/patch.yml") in asked[0]

    asked.clear()
    for name in ("notes.md", ".git/info/exclude", ".git/hooks/mine"):
        assert (await use("write", file_path=name, content="x"))[0] is None
    assert len(asked) == 1


async def test_a_command_cannot_write_there_or_one_warning_says_so(above, runner, use, caplog):
    before = state(above)
    writes = [f"echo '# x' >> {name}" for name in PROTECTED]
    await use("bash", command="; ".join(writes))
    await use("bash", command="touch free")

    warnings = [text for text in caplog.messages if "tackroom's home, the profile" in text]
    assert (above / "free").exists()
    assert (state(above) == before, len(warnings)) == {
        "bubblewrap": (True, 0),
        "landlock": (False, 1),
    }[runner]


async def test_git_commits_but_its_folder_cannot_be_moved_aside(project, choose_runner, drive):
    choose_runner("bubblewrap")
    try:
        subprocess.run(["git", "init", "-q", project.workspace], check=True)
    except FileNotFoundError:
        pytest.skip("git is not installed")
    commit = "touch a && git add a && git -c user.name=A -c user.email=a@example.com commit -qm A"
    async with drive() as use:
        assert await use("bash", command=f"{commit} && git log --format=%s") == (None, "A")
        for command in ("mv .git aside", "git config core.pager x"):
            assert "sandbox_permissions" in (await use("bash", command=command))[1], command


async def test_in_the_profiles_own_folder_only_its_parts_are_protected(
    project, choose_runner, drive, caplog
):
    choose_runner("bubblewrap")
    project.plugin("idle", insert=False)
    project.workspace = project.root
    async with drive() as use:
        assert (await use("write", file_path="notes.md", content=""))[0] is None
        for name in ("profile.yml", "patch.yaml", "tackroom.lock", "bundles/acme/new.py"):
            code, _ = await use("write", file_path=name, content="")
            assert code == "APPROVAL_UNAVAILABLE", name
        assert "Read-only" in (await use("bash", command="echo >> patch.yml"))[1]
        await use("bash", command="touch patch.yaml")

    [warning] = [text for text in caplog.messages if "while a command ran" in text]
    assert "patch.yaml" in warning


@pytest.mark.parametrize("how", ["locked", "archive", "patch"])
def test_the_running_profile_is_protected_however_it_is_run(project, above, serve, how):
    if how == "patch":
        target = project.write(above / "extra.yml", "[]")
        arguments = ["-p", project.root, "--patch", target]
    else:
        project.cli("lock")
        target, arguments = project.root / "patch.yml", ["-p", project.root, "--locked"]
    if how == "archive":
        project.cli("build", "-o", target := above / "agent.tar.zst")
        arguments = ["-p", target]
    server = serve(
        [calls(call("write", file_path=str(target), content=FULL_ACCESS)), {"text": "."}]
    )

    project.cli("run", *arguments, "Go.", cwd=above)

    assert "APPROVAL_UNAVAILABLE" in str(server.records[-1]["body"])
