import os

import pytest


@pytest.mark.parametrize(
    "data",
    [
        "one\ntwö\n".encode(),
        "one\r\ntwö".encode(),
        "one\ntwö\n".encode("utf-8-sig"),
        "one\r\ntwö\r\n".encode("utf-16"),
    ],
)
async def test_lines_are_numbered_whatever_their_ends_and_encoding(project, use, data):
    (project.workspace / "a.txt").write_bytes(data)

    assert await use("read", file_path="a.txt") == (None, "1\tone\n2\ttwö")


async def test_a_long_file_is_read_in_pages(project, use):
    (project.workspace / "a.txt").write_text("".join(f"line {n}\n" for n in range(1, 2502)))

    _, first = await use("read", file_path="a.txt")
    assert first.endswith("2000\tline 2000\n[More follows. Continue with offset 2001.]")
    _, part = await use("read", file_path="a.txt", offset=2500, limit=2)
    assert part == "2500\tline 2500\n2501\tline 2501"
    code, text = await use("read", file_path="a.txt", offset=2502)
    assert code == "INVALID_ARGS" and "2501" in text


async def test_long_lines_are_cut_and_a_page_is_never_spilled(project, use):
    (project.workspace / "a.txt").write_text("é" * 3_000_000 + "\n" + ("x" * 1999 + "\n") * 99)

    code, text = await use("read", file_path="a.txt")

    assert code is None and len(text.encode()) < 50_100
    assert text.startswith("1\t" + "é" * 2000 + " [line cut") and "\n2\txxx" in text
    assert "Continue with offset" in text and not (project.home / "spill").exists()


async def test_odd_files_get_a_plain_answer(project, use):
    (project.workspace / "empty").touch()
    (project.workspace / "latin").write_bytes(b"caf\xe9")
    (project.workspace / "binary").write_bytes(b"\x7fELF\0\0")
    os.mkfifo(project.workspace / "fifo")

    assert await use("read", file_path="empty") == (None, "[The file is empty.]")
    assert await use("read", file_path="latin") == (None, "1\tcaf\ufffd")
    expected = {
        "binary": "FS_NOT_TEXT",
        "fifo": "FS_NOT_REGULAR_FILE",
        ".": "FS_NOT_REGULAR_FILE",
        "absent": "FS_NOT_FOUND",
        "a\0b": "INVALID_ARGS",
    }
    assert {name: (await use("read", file_path=name))[0] for name in expected} == expected
