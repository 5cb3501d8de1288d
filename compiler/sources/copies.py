"""Gives what boots a folder that holds exactly the files that were hashed."""

import atexit
import contextlib
import os
import weakref
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from tackroom.runtime.manifest.content import Content

from .marks import own_marks, using
from .places import BUNDLES
from .store import ContentStore


def boot_copies(contents: Mapping[str, Content], home: Path) -> dict[str, Content]:
    """Copy content to the store, where `gc` leaves it for as long as the result is referred to.

    A working folder may be edited in mid-run, and holds files that no digest covers. Shipped
    bundles stay where they are installed, since they read no file by its path.
    """
    return {
        digest: _copy(content, home) if content.files and not _is_installed(content) else content
        for digest, content in contents.items()
    }


def litter() -> list[Path]:
    """The files and folders that this process would remove as it exits."""
    has_temporary_store = _temporary_store.cache_info().currsize
    return [*own_marks, *([_temporary_store().root.parent] if has_temporary_store else [])]


def temporary_home() -> Path:
    """A folder to use in place of a read-only home, for as long as the process lasts."""
    return _temporary_store().root.parent


def _is_installed(content: Content) -> bool:
    return content.root is not None and content.root.parent == BUNDLES


def _copy(content: Content, home: Path) -> Content:
    held = contextlib.ExitStack()
    try:
        folder = _hold(content, ContentStore(home), held)
    except OSError:  # The home is read-only, or there is none.
        folder = _hold(content, _temporary_store(), held)
    copy = Content(content.files, folder, source=content.root)
    weakref.finalize(copy, held.close)
    return copy


@cache
def _temporary_store() -> ContentStore:
    """It lasts as long as the process, as do the modules whose `__file__` leads into it."""
    import shutil
    import tempfile

    folder = tempfile.mkdtemp(prefix="tackroom-store-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return ContentStore(Path(folder))


def _hold(content: Content, store: ContentStore, held: contextlib.ExitStack) -> Path:
    folder = store.folder_of(content.digest).absolute()
    store.keep(content)
    held.enter_context(using(store.root.parent, folder.name))
    if not folder.is_dir():  # `gc` took it in between.
        return _hold(content, store, held)
    _remove_unhashed(folder, content)
    for name in content.files:
        is_program = content.root is not None and os.access(content.root / name, os.X_OK)
        if is_program and not os.access(folder / name, os.X_OK):
            (folder / name).chmod(0o755)
    return folder


def _remove_unhashed(root: Path, content: Content) -> None:
    """A digest passes over caches and dot-files, so checking it does not show that none came."""
    for folder, folders, files in os.walk(root):
        links = [name for name in folders if Path(folder, name).is_symlink()]
        for path in (Path(folder, name) for name in (*files, *links)):
            if path.relative_to(root).as_posix() not in content.files:
                path.unlink(missing_ok=True)
