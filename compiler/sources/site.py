"""Where a profile or a policy lies, and so where the paths in it lead."""

import os
import posixpath
import re
from pathlib import Path
from typing import NamedTuple, TypeVar

from tackroom.runtime.errors import TackroomError

from ..model.source_kinds import Git, Local, Wanted
from ..model.sources import Remote, Source

W = TypeVar("W", bound=Wanted)


class Site(NamedTuple):
    """`folder` holds the files on this machine. `root` is the profile that is being compiled.

    A fetched `source` is pinned, and still has any credential of its address.
    """

    root: Path
    folder: Path
    source: Source

    @classmethod
    def local(cls, root: Path, folder: Path) -> "Site":
        return cls(root, folder, Local(Path(os.path.relpath(folder, root)).as_posix()))

    def follow(self, wanted: W) -> W | Local | Remote:
        """Say of a source that is written here how the root profile would have to write it."""
        if isinstance(wanted, Local):
            return self._follow_path(wanted.path.replace("\\", "/")).with_choices_of(wanted)
        if not isinstance(wanted, Git) or not is_on_this_machine(wanted.git):
            return wanted
        is_path = not wanted.git.startswith("file:")
        if self.source.folder is None:
            is_relative = is_path and not os.path.isabs(wanted.git)
            is_from_afar = not is_on_this_machine(self.source.address or "")
            if is_relative or is_from_afar:
                raise self._leads_outside(wanted.git)
        elif is_path and self.source.folder != ".":
            return wanted.with_address(self._joined(wanted.git))
        return wanted

    def _follow_path(self, path: str) -> Local | Remote:
        if self.source.folder is not None:
            return Local(self._joined(path))
        if isinstance(self.source, Remote):
            inner = posixpath.normpath(posixpath.join(self.source.inner_folder, path))
            if not is_outside(inner):
                return self.source.with_inner_folder("" if inner == "." else inner)
        elif not is_outside(posixpath.normpath(path)):
            return Local(str(self.folder / path))
        raise self._leads_outside(path)

    def _joined(self, path: str) -> str:
        if self.source.folder == "." or path.startswith(("/", "~")):
            return path
        # By the real folder: behind a link, `..` is not the folder that the link is in.
        real = os.path.join(os.path.realpath(self.folder), path)
        return Path(os.path.relpath(real, os.path.realpath(self.root))).as_posix()

    def _leads_outside(self, path: str) -> TackroomError:
        message = f"{path} lies outside the source of this file"
        return TackroomError("UNSAFE_PATH", message, "name it by a `git`, `url` or `oci` source")


def is_on_this_machine(address: str) -> bool:
    return address.startswith("file:") or not re.match(r"[^/]{2,}:", address)


def is_outside(path: str) -> bool:
    return re.match(r"[/~]|\w:|\.\.(/|$)", path) is not None
