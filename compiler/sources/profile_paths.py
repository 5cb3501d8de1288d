"""Where a profile lies on disk, so that a sandbox can keep the agent from changing it."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from tackroom.runtime.manifest.content import Content

from ..model.lock import Lock
from ..model.sources import path_in
from .inherited import working_paths
from .places import LOCK, TOOLS

OWN_NAMES = ("profile.yml", "profile.yaml", "patch.yml", "patch.yaml", LOCK, TOOLS, "pins")


def profile_paths(root: Path | None, lock: Lock, contents: Mapping[str, Content]) -> Iterator[Path]:
    """The copies that boot, and the folders of the profile and its local bundles and ancestors.

    The agent may work in one of those folders. Then only its parts can be protected, so they are
    listed too.
    """
    yield from (content.root for content in contents.values() if content.root)
    if root is None:
        return
    yield root
    yield from (root / name for name in OWN_NAMES)
    yield from (root / path for path in map(lock.files.working_path, lock.files.paths) if path)
    yield from (root / each.source.folder for each in lock.ancestors if each.source.folder)
    yield from (root / path for path in working_paths(lock).values())
    for bundle in lock.bundles.values():
        if folder := bundle.source.folder:
            yield root / folder
            parts = {name.partition("/")[0] for name in contents[bundle.digest].files}
            yield from (root / path_in(folder, part) for part in sorted(parts))
