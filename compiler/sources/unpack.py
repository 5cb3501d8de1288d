"""Reads a stranger's tree of files into memory, so that nothing unsound reaches the disk."""

import io
import posixpath
import re
from collections.abc import Callable
from typing import IO, Any

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import (
    Content,
    is_portable,
    is_shipped,
    normalise,
    rule_for,
    unread_parts,
)

from .keeping import MAX_BYTES, MAX_FILES
from .places import ZSTD_MAGIC


class FileTree:
    """Gathers files and links, and refuses whatever leaves the folder or passes a limit.

    With `leave_out`, a bad link costs only itself, and that is told its name.
    """

    def __init__(self, label: str, leave_out: Callable[[str], None] | None = None) -> None:
        self._label, self._leave_out = label, leave_out
        self._files: dict[str, bytes] = {}
        self._links: dict[str, str] = {}
        self._bytes = self._count = 0

    def refuse(self, why: str) -> TackroomError:
        hint = "nothing was kept; ask its publisher for a clean one"
        return TackroomError("UNSAFE_ARCHIVE", f"{self._label} {why}", hint)

    def pass_over(self, name: str, why: str) -> None:
        """Leave out an entry that is no file of the tree, or refuse the tree."""
        if not self._leave_out or posixpath.basename(name) == "plugin.json":
            raise self.refuse(why)
        self._leave_out(name)

    def charge(self, size: int) -> None:
        """Count an entry before it is read."""
        self._bytes, self._count = self._bytes + size, self._count + 1
        if self._bytes > MAX_BYTES or self._count > MAX_FILES:
            raise self.refuse(f"unpacks past the limit of 256 MiB or {MAX_FILES:,} files")

    def name(self, written: str) -> str:
        if (
            written.startswith("/")
            or ".." in written.split("/")
            or not is_portable(written.rstrip("\r"))
        ):
            raise self.refuse(
                f"has an entry that escapes its folder, or is not portable: {written!r}"
            )
        if (name := posixpath.normpath(written)) in self._files or name in self._links:
            raise self.refuse(f"holds {name!r} twice")
        return name

    def add_file(self, name: str, data: bytes) -> None:
        self._files[self.name(name)] = data

    def add_link(self, name: str, target: str) -> None:
        """`target` is relative to the tree's root."""
        if (target := posixpath.normpath(target)).startswith("/") or target.split("/")[0] == "..":
            self.pass_over(name, f"holds a link out of its folder: {name!r}")
        else:
            self._links[self.name(name)] = target

    def files(self) -> dict[str, bytes]:
        """Every file, with each link replaced by a copy."""
        files = dict(self._files)
        is_setup = rule_for(files) is not is_shipped
        for name, target in self._links.items():
            if target in self._files:
                self.charge(len(self._files[target]))
                files[name] = self._files[target]
            elif is_setup and (below := self._below(target)) and not name.startswith(f"{target}/"):
                for inner, data in below.items():
                    self.charge(len(data))
                    files[f"{name}/{inner}"] = data
            elif is_shipped(name):
                self.pass_over(name, f"holds a link that leads to none of its files: {name!r}")
        folders = {name[: found.start()] for name in files for found in re.finditer("/", name)}
        if clash := folders & files.keys():
            raise self.refuse(f"holds {min(clash)!r} as both a file and a folder")
        return files

    def _below(self, folder: str) -> dict[str, bytes]:
        names = (name for name in self._files if name.startswith(f"{folder}/"))
        return {name.removeprefix(f"{folder}/"): self._files[name] for name in names}


def as_content(files: dict[str, bytes], folder: str = "") -> Content:
    """The files below a folder, chosen and normalised as those of a bundle on disk are."""
    prefix = f"{posixpath.normpath(folder)}/".removeprefix("./")
    inside = {
        name.removeprefix(prefix): data for name, data in files.items() if name.startswith(prefix)
    }
    return content_of(inside, prefix)


def content_of(files: dict[str, bytes], folder: str) -> Content:
    """Like `as_content`, for files that are named from that folder already."""
    counts = rule_for(files, folder)
    chosen = {name: normalise(data) for name, data in files.items() if counts(name)}
    return Content(chosen, unread=unread_parts(files, counts))


def read_tar(data: bytes, label: str) -> dict[str, bytes]:
    """Unpack a tar archive: plain, or compressed with zstd, gzip, xz or bzip2."""
    import lzma
    import tarfile
    import zlib

    import zstandard

    tree = FileTree(label)
    stream: Any = _Bounded(decompressed(data), tree)
    try:
        with tarfile.open(fileobj=stream, mode="r|") as archive:
            for member in archive:
                tree.charge(member.size)
                if member.issym() or member.islnk():
                    base = posixpath.dirname(member.name) if member.issym() else ""
                    tree.add_link(member.name, posixpath.join(base, member.linkname))
                elif member.isdir():
                    tree.name(member.name)
                elif member.isfile() and (file := archive.extractfile(member)):
                    tree.add_file(member.name, file.read())
                else:
                    raise tree.refuse(f"holds {member.name!r}, which is a device or a pipe")
        while stream.read(2**20):  # The checksum comes last.
            pass
    except (
        tarfile.TarError,
        zstandard.ZstdError,
        zlib.error,
        lzma.LZMAError,
        OSError,
        EOFError,
        ValueError,
        RecursionError,
    ) as error:
        message = f"{label} is damaged, or is not a tar archive ({error})"
        raise TackroomError(
            "INVALID_ARCHIVE", message, "it must be .tar.zst, .tar.gz, .tar.xz or .tar"
        ) from None
    return tree.files()


def decompressed(data: bytes) -> Any:
    import bz2
    import gzip
    import lzma

    import zstandard

    raw = io.BytesIO(data)
    if data.startswith(ZSTD_MAGIC):
        return zstandard.ZstdDecompressor().stream_reader(raw, read_across_frames=True)
    openers: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ": lzma.open, b"BZh": bz2.open}
    return next((opener(raw) for magic, opener in openers.items() if data.startswith(magic)), raw)


class _Bounded:
    """Bounds the whole stream, since tar's own headers can be made huge too."""

    def __init__(self, stream: IO[bytes], tree: FileTree) -> None:
        self._stream, self._tree = stream, tree
        self._left = MAX_BYTES + MAX_FILES * 2048

    def read(self, size: int) -> bytes:
        data = self._stream.read(size)
        self._left -= len(data)
        if self._left < 0:
            self._tree.charge(MAX_BYTES + 1)
        return data
