import os

import pytest

FILES = {
    ".git/config": "needle",
    ".gitignore": "build/\n*.log\n!keep.log\n/top.txt\n",
    "top.txt": "needle",
    "keep.log": "needle",
    "drop.log": "needle",
    "build/out.py": "needle",
    "main.py": "import os\r\nneedle = 1\r\n",
    "src/top.txt": "",
    "src/.gitignore": "made.py",
    "src/made.py": "needle",
    "src/debug.log": "needle",
    "src/deep/lib.c": "Needle",
    "src/deep/lib.h": "\0needle",
}


@pytest.fixture(autouse=True)
def tree(project):
    for name, text in FILES.items():
        project.write(project.workspace / name, text)
    os.mkfifo(project.workspace / "fifo.py")
    (project.workspace / "src/loop").symlink_to("..")


async def test_glob_follows_shell_patterns_and_ignore_files(use):
    expected = {
        "*.py": "main.py",
        "*.{log,txt}": "keep.log\nsrc/top.txt",
        "src/**/*.[ch]": "src/deep/lib.c\nsrc/deep/lib.h",
        "**/lib.[!h]": "src/deep/lib.c",
        "src/*": "src/.gitignore\nsrc/top.txt",
        "./*.c": "[Nothing matches.]",
        "build/*.py": "build/out.py",
    }
    assert {glob: (await use("glob", pattern=glob))[1] for glob in expected} == expected


async def test_grep_gives_places_and_skips_what_is_binary_or_ignored(use):
    assert await use("grep", pattern="needle") == (None, "keep.log:1:needle\nmain.py:2:needle = 1")
    assert await use("grep", pattern="1$", include="*.py") == (None, "main.py:2:needle = 1")
    assert await use("grep", pattern="(?i)needle", path="src") == (None, "src/deep/lib.c:1:Needle")
    assert await use("grep", pattern="need", path="drop.log") == (None, "drop.log:1:needle")


async def test_grep_shows_the_match_within_a_long_line(project, use):
    project.write(project.workspace / "min.js", "x" * 2_000_000 + "pin" + "y" * 9000 + "\npin")

    _, text = await use("grep", pattern="pin")

    assert text == f"min.js:1:…{'x' * 100}pin{'y' * 197}…\nmin.js:2:pin"


async def test_bad_input_is_named(use):
    assert (await use("grep", pattern="(open"))[0] == "INVALID_ARGS"
    assert (await use("glob", pattern="*.{c"))[0] == "INVALID_ARGS"
    assert (await use("grep", pattern="x", path="absent"))[0] == "FS_NOT_FOUND"
    assert (await use("grep", pattern="x", path="fifo.py"))[0] == "FS_IO_ERROR"


async def test_results_beyond_the_cap_are_announced(project, drive):
    project.patch("- {id: tool-grep, merge: {max_results: 1}}")
    async with drive() as use:
        _, text = await use("grep", pattern="needle")

    assert text == "keep.log:1:needle\n[Only the first 1 are shown. Narrow the search.]"


async def test_a_catastrophic_expression_times_out(project, drive):
    project.patch("- {id: tool-grep, merge: {timeout_seconds: 0.3}}")
    project.write(project.workspace / "a.txt", "a" * 80 + "!")
    async with drive() as use:
        assert (await use("grep", pattern="(a+)+$"))[0] == "TOOL_TIMEOUT"
