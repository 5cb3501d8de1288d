import os
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import logged, start_agent
from tackroom.bundles.base.tools.diff import unified_diff


@pytest.fixture
def file(project):
    return project.write(project.workspace / "a.txt", "one\ntwo\ntwo\n")


def diff(use):
    return logged(use.agent.session, "tool/result")[-1]["meta"]["diff"]


async def test_write_creates_folders_and_its_file_can_be_edited_at_once(project, use):
    assert (await use("write", file_path="new/b.txt", content="hello\n"))[0] is None
    assert diff(use) == "--- /dev/null\n+++ new/b.txt\n@@ -0,0 +1 @@\n+hello\n"
    assert (await use("edit", file_path="new/b.txt", old_string="ell", new_string=r"\1"))[0] is None

    assert (project.workspace / "new/b.txt").read_text() == "h\\1o\n"
    assert os.listdir(project.workspace / "new") == ["b.txt"]


async def test_a_file_is_changed_only_in_the_version_last_seen(file, use):
    edit = {"file_path": "a.txt", "old_string": "one", "new_string": "1"}
    assert (await use("edit", **edit))[0] == "FS_NOT_OBSERVED"
    assert (await use("write", file_path="a.txt", content=""))[0] == "FS_NOT_OBSERVED"

    await use("read", file_path=str(file))
    file.write_text("one\nTWO\ntwo\n")
    assert (await use("edit", **edit))[0] == "FS_STALE_VERSION"
    assert (await use("write", file_path="a.txt", content=""))[0] == "FS_STALE_VERSION"

    await use("read", file_path="a.txt", limit=1)
    file.touch()
    assert (await use("edit", **edit))[0] is None
    assert file.read_text() == "1\nTWO\ntwo\n"


async def test_observations_belong_to_one_live_session(file, use):
    await use("read", file_path="a.txt")
    other = type(use)(use.app, await start_agent(use.app))
    assert (await other("write", file_path="a.txt", content=""))[0] == "FS_NOT_OBSERVED"

    await use.agent.close()
    resumed = type(use)(use.app, await start_agent(use.app, use.agent.session.id))
    assert (await resumed("write", file_path="a.txt", content=""))[0] == "FS_NOT_OBSERVED"


async def test_an_edit_must_match_exactly_once_unless_it_replaces_all(file, use):
    await use("read", file_path="a.txt")
    edit = {"file_path": "a.txt", "new_string": "2"}

    assert (await use("edit", **edit, old_string="three"))[0] == "FS_EDIT_NOT_FOUND"
    code, text = await use("edit", **edit, old_string="two")
    assert code == "FS_AMBIGUOUS_EDIT" and "lines 2 and 3" in text
    assert (await use("edit", **edit, old_string="two", replace_all=True))[0] is None
    assert file.read_text() == "one\n2\n2\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"caf\xe9\r\na\r\nb\r\nz\n", b"caf\xe9\r\nx\r\ny\r\nb\r\nz\n"),
        (b"\xef\xbb\xbfz\r\na\nb", b"\xef\xbb\xbfz\r\nx\ny\nb"),
        ("a\r\nb".encode("utf-16"), "x\r\ny\r\nb".encode("utf-16")),
    ],
)
async def test_an_edit_keeps_line_ends_mode_links_and_odd_bytes(project, file, use, before, after):
    file.write_bytes(before)
    file.chmod(0o750)
    (link := project.workspace / "link").symlink_to("a.txt")

    await use("read", file_path="a.txt")
    code, _ = await use("edit", file_path="link", old_string="a\nb", new_string="x\ny\nb")

    assert code is None and file.read_bytes() == after
    assert file.stat().st_mode & 0o777 == 0o750 and link.is_symlink()


async def test_the_diff_has_true_line_numbers_and_a_bounded_size(file, use):
    file.write_text("".join(f"{n}\n" for n in range(1, 50_000)))
    await use("read", file_path="a.txt", limit=1)

    await use("edit", file_path="a.txt", old_string="\n30000\n", new_string="\nhalf\n")
    assert diff(use).splitlines()[2:] == [
        "@@ -29997,7 +29997,7 @@",
        *(" 29997", " 29998", " 29999", "-30000", "+half", " 30001", " 30002", " 30003"),
    ]
    await use("edit", file_path="a.txt", old_string="1", new_string="one " * 9, replace_all=True)
    assert len(diff(use)) < 21_000 and diff(use).endswith("The diff is cut here\n")


async def test_what_is_not_a_text_file_is_left_alone(project, use):
    os.mkfifo(project.workspace / "fifo")
    (project.workspace / "binary").write_bytes(b"\0\1")

    assert (await use("write", file_path="fifo", content="x"))[0] == "FS_NOT_REGULAR_FILE"
    assert (await use("write", file_path="binary", content="x"))[0] == "FS_NOT_TEXT"
    assert (await use("write", file_path="binary/x", content="x"))[0] == "FS_IO_ERROR"
    assert (await use("edit", file_path="no", old_string="a", new_string=""))[0] == "FS_NOT_FOUND"


async def test_changes_far_apart_give_two_hunks(file, use):
    file.write_text("".join("old\n" if n in (5, 1400) else f"{n}\n" for n in range(1, 2000)))
    await use("read", file_path="a.txt", limit=1)

    await use("edit", file_path="a.txt", old_string="old", new_string="new\nmore", replace_all=True)

    assert [line for line in diff(use).splitlines()[2:] if line[0] != " "] == [
        *("@@ -2,7 +2,8 @@", "-old", "+new", "+more"),
        *("@@ -1397,7 +1398,8 @@", "-old", "+new", "+more"),
    ]


@pytest.mark.parametrize("blocks", [100, 600])
def test_frequent_lines_between_many_changes_are_not_shown_as_deleted(blocks):
    before = "".join(f"old {n}\n}}\n\n" for n in range(blocks))

    lines = unified_diff("a", before, before.replace("old", "new\nmore")).splitlines()[2:]

    deleted = [line for line in lines if line[0] == "-"]
    assert len(deleted) >= 100 and all(line.startswith("-old") for line in deleted)


LINES = st.lists(st.sampled_from(["a\n", "b\n", "c\n", "same\n" * 4, "1\n2\n3\n4\n5\n6\n7\n"]))


@given(LINES.map("".join), LINES.map("".join))
def test_applying_a_diff_gives_the_new_text(before, after):
    old, patched, at = before.splitlines(True), [], 0
    for line in unified_diff("a", before, after).splitlines(True)[2:]:
        if header := re.match(r"@@ -(\d+)(,0)?", line):
            start = int(header[1]) if header[2] else int(header[1]) - 1
            assert start >= at
            patched, at = patched + old[at:start], start
            continue
        if line[0] != "+":
            assert old[at] == line[1:]
            at += 1
        if line[0] != "-":
            patched.append(line[1:])

    assert "".join(patched + old[at:]) == after
