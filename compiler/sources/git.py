"""Reads git objects without a checkout, so that no hook, filter or bundle code runs."""

import io
import os
import posixpath
import re
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import is_shipped, rule_for, unread_parts

from ..reading.credentials import public_url
from .unpack import FileTree

_PATIENCE = 600
# A pre-commit hook runs with these set, and they would redirect every command to its repository.
_LOCAL = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")
_FILLER = (
    "Warning: Permanently added",
    "Could not read from remote repository",
    "Please make sure you have the correct access rights",
    "and the repository exists",
    "hint:",
)


def git(folder: Path, *arguments: str, feed: bytes = b"") -> bytes:
    environment = {name: value for name, value in os.environ.items() if name not in _LOCAL}
    environment |= {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh"}
    command = ["git", "-C", str(folder), "-c", f"core.hooksPath={os.devnull}", *arguments]
    try:
        done = subprocess.run(
            command, input=feed, capture_output=True, env=environment, timeout=_PATIENCE
        )
    except FileNotFoundError:
        raise TackroomError(
            "GIT_FAILED", "this needs git, which is not on PATH", "install git"
        ) from None
    except subprocess.TimeoutExpired:
        raise TackroomError("GIT_FAILED", f"git took over {_PATIENCE} s", "try again") from None
    if done.returncode:
        said = _cause(done.stderr.decode(errors="replace"))
        raise TackroomError(
            "GIT_FAILED", re.sub(r"\w+://\S+", lambda url: public_url(url[0]), said)
        )
    return done.stdout


def _cause(stderr: str) -> str:
    """The last lines that say something. ssh's cause follows its warnings and any banner."""
    lines = [line.strip().removeprefix("fatal: ") for line in stderr.splitlines() if line.strip()]
    telling = [line for line in lines if not line.startswith(_FILLER)]
    return " ".join(telling[-3:] or lines[:1])


def resolve(folder: Path, rev: str) -> str:
    return (
        git(folder, "rev-parse", "--verify", "--end-of-options", f"{rev}^{{commit}}")
        .decode()
        .strip()
    )


def read_tree(
    folder: Path, tree_name: str, label: str, leave_out: Callable[[str], None]
) -> dict[str, bytes]:
    """The files of a tree, such as `COMMIT:sub/folder`.

    `leave_out` is told of each bad link and submodule in another agent's set-up. Any other tree
    that has one is refused. A set-up's unread parts come too, so that they can be told of.
    """
    listed = git(folder, "ls-tree", "--full-tree", "-rlz", tree_name)
    lines = [
        line.split("\t", 1) for line in listed.decode(errors="surrogateescape").split("\0")[:-1]
    ]
    counts = rule_for(name for _, name in lines)
    tree, entries = FileTree(label, None if counts is is_shipped else leave_out), []
    for head, name in lines:
        mode, kind, blob, size = head.split()
        if kind != "blob" and is_shipped(name):
            tree.pass_over(name, f"holds the submodule {name!r}, and submodules are not fetched")
        if kind == "blob" and (counts(name) or unread_parts([name], counts)):
            tree.charge(int(size))
            entries.append((mode, blob, name, int(size)))
    wanted = "".join(f"{blob}\n" for _, blob, _, _ in entries).encode()
    blobs = io.BytesIO(git(folder, "cat-file", "--batch", feed=wanted))
    for mode, _, name, length in entries:
        blobs.readline()
        data = blobs.read(length + 1)[:-1]
        if mode == "120000":
            tree.add_link(name, posixpath.join(posixpath.dirname(name), os.fsdecode(data)))
        else:
            tree.add_file(name, data)
    return tree.files()


def list_tags(url: str) -> list[str]:
    with tempfile.TemporaryDirectory(prefix="tackroom-git-") as scratch:
        try:
            listed = git(Path(scratch), "ls-remote", "--tags", "--refs", "--", url)
        except TackroomError as error:
            message = f"cannot list the tags of {public_url(url)}: {error.message}"
            hint = error.hint or "check the URL; git's credential helpers apply"
            raise TackroomError("FETCH_FAILED", message, hint) from None
    return [
        line.partition("\trefs/tags/")[2] for line in listed.decode(errors="replace").splitlines()
    ]


def fetch_revision(folder: Path, url: str, rev: str) -> str:
    """Fetch into a bare repository, and give the name that `rev` has there."""
    try:
        git(folder, "fetch", "--quiet", "--depth=1", "--no-tags", "--", url, rev)
        resolve(folder, "FETCH_HEAD")
        return "FETCH_HEAD"
    except TackroomError:  # Not every server is shallow, or gives out a commit by its id.
        everything = "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"
        git(folder, "fetch", "--quiet", "--", url, *everything)
    try:
        resolve(folder, rev)
    except TackroomError:
        raise TackroomError("GIT_FAILED", f"it has no revision {rev!r}") from None
    return rev


def fetch_tree(
    url: str, rev: str, subdir: str, leave_out: Callable[[str], None]
) -> tuple[str, dict[str, bytes]]:
    """The commit that `rev` names in a remote repository, and its files below `subdir`."""
    label = public_url(url)
    with tempfile.TemporaryDirectory(prefix="tackroom-git-") as scratch:
        folder = Path(scratch)
        git(folder, "init", "--quiet", "--bare")
        try:
            commit = resolve(folder, fetch_revision(folder, url, rev))
            inside = posixpath.normpath(f"/{subdir}").lstrip("/")
            return commit, read_tree(folder, f"{commit}:{inside}", label, leave_out)
        except TackroomError as error:
            if error.code != "GIT_FAILED":
                raise
            hint = error.hint or "check the URL, `rev` and `subdir`; git's credential helpers apply"
            raise TackroomError(
                "FETCH_FAILED", f"cannot fetch {label}: {error.message}", hint
            ) from None
