"""The SSH signatures that a repository has about a commit: its own, and its tag's."""

import contextlib
import re
import tempfile
from pathlib import Path

from tackroom.runtime.errors import TackroomError

from ..model.signers import Signed
from .git import fetch_revision, git, resolve

_NAMESPACE = "git"
_BEGIN = b"-----BEGIN SSH SIGNATURE-----"
_HEADER = re.compile(rb"^gpgsig (.*\n(?: .*\n)*)", re.MULTILINE)


def fetch_signatures(url: str, commit: str, rev: str | None) -> list[Signed]:
    """A tag counts only if its signed text names this commit, and `rev` as its own name."""
    with tempfile.TemporaryDirectory(prefix="tackroom-git-") as scratch:
        folder, found = Path(scratch), []
        git(folder, "init", "--quiet", "--bare")
        if name := (rev or "").removeprefix("refs/tags/"):
            with contextlib.suppress(TackroomError):  # It may be a branch, or a plain tag.
                tag = git(
                    folder, "cat-file", "tag", fetch_revision(folder, url, f"refs/tags/{name}")
                )
                text, begin, rest = tag.rpartition(_BEGIN)
                if text.startswith(f"object {commit}\ntype commit\ntag {name}\n".encode()):
                    found.append(Signed(text, begin + rest, _NAMESPACE))
        try:
            resolve(folder, commit)
        except TackroomError:
            fetch_revision(folder, url, commit)
        return [*found, *_of_commit(git(folder, "cat-file", "commit", commit))]


def _of_commit(commit: bytes) -> list[Signed]:
    """The signature is a header, and is about the commit without that header."""
    header = _HEADER.search(commit, 0, commit.find(b"\n\n") + 1)
    if not header or not header[1].startswith(_BEGIN):
        return []
    text = commit[: header.start()] + commit[header.end() :]
    return [Signed(text, header[1].replace(b"\n ", b"\n"), _NAMESPACE)]
