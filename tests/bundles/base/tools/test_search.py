import os
import subprocess

import pytest

from support import call, calls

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


def test_both_work_in_a_latin_1_locale(project, serve, tmp_path):
    locale = "de_DE.ISO-8859-1"
    command = f"localedef -i de_DE -f ISO-8859-1 '{tmp_path / locale}'"
    if subprocess.run(command, shell=True, capture_output=True).returncode:
        pytest.skip("this machine cannot make a locale")
    for name in ("日本.md".encode(), "größe.md".encode("latin-1")):
        (project.workspace / os.fsdecode(name)).write_text("Maß €\n", "utf-8")
    made = [call("glob", pattern="*.md"), call("grep", pattern="ß €")]
    made += [call("read", file_path=name) for name in ("größe.md", "日本.md")]
    made += [call("glob", pattern="grö*"), call("grep", pattern="M", include="日*")]
    server = serve([calls(*made), {"text": "Done."}])
    project.env |= {"LOCPATH": str(tmp_path), "LC_ALL": locale, "PYTHONUTF8": "0"}

    project.start("Search.", encoding="latin-1").communicate()

    messages = server.records[-1]["body"]["messages"]
    listed, found, *read, by_name, included = (
        m["content"] for m in messages if m["role"] == "tool"
    )
    assert listed == "größe.md\n日本.md"
    assert found == "größe.md:1:Maß €\n日本.md:1:Maß €"
    assert all("Maß €" in text for text in read)
    assert (by_name, included) == ("größe.md", "日本.md:1:Maß €")
