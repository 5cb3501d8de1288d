"""The installed environments in the home. Each is made whole before it gets its name."""

import contextlib
import hashlib
import os
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path

from tackroom.runtime.errors import TackroomError

from ...model.packages import NPM, Environment
from ...version import VERSION
from ..marks import using
from ..options import Options
from ..places import PACKAGE, is_archive
from .installer import Context, InstallerError

FOLDER = "envs"
_PYTHON = "Scripts/python.exe" if os.name == "nt" else "bin/python"


class Environments:
    """A folder that it gives is safe from `gc` for as long as this object lives."""

    def __init__(self, place: Path | None, options: Options) -> None:
        """`place` is the profile's folder, its lock or its archive."""
        self.root = options.home.absolute() / FOLDER
        self._archive = place if place and is_archive(place) else None
        # Never the current folder: a stranger's uv.toml there could choose what is installed.
        folder = place if place and place.is_dir() else self.root
        self.context = Context(folder, options.offline, options.listener)
        self.held: list[Path] = []
        self._holding = contextlib.ExitStack()

    def __del__(self) -> None:
        self._holding.close()

    def venv_folder(self, environment: Environment) -> Path:
        """A virtual environment is tied to this Python, and to this copy of tackroom."""
        python = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
        folder = self._folder(environment, python, str(PACKAGE), VERSION)
        if folder.is_dir() and not (folder / _PYTHON).exists():  # As after a copy that lost links.
            message = f"the environment {folder} has lost its Python"
            raise TackroomError("IO_ERROR", message, "delete that folder, and run `tackroom sync`")
        return folder

    def program_folder(self, environment: Environment) -> Path:
        is_node = environment.registry == NPM
        return self._folder(environment, "" if is_node else sys.implementation.cache_tag or "")

    def venv(self, environment: Environment) -> Path:
        """The Python of an environment with exactly these packages, and tackroom."""

        def make(draft: Path) -> None:
            from .pypi import make_venv

            make_venv(environment.packages, draft, self.context)
            [site] = draft.glob("[Ll]ib/**/site-packages")
            _lend_tackroom(site)

        folder = self._provide(self.venv_folder(environment), "the locked Python packages", make)
        return folder / _PYTHON

    def program(self, environment: Environment) -> Path:
        def make(draft: Path) -> None:
            from . import npm, pypi

            install = npm.install if environment.registry == NPM else pypi.install
            install(environment.packages, draft, self.context)

        return self._provide(self.program_folder(environment), environment.requirements[0], make)

    def _folder(self, environment: Environment, *facts: str) -> Path:
        """The digest is worked out again, since that in a lock is only its author's word."""
        digest = Environment.of("", (), environment.packages).digest
        machine = repr((sysconfig.get_platform(), *facts)).encode(errors="replace")
        return self.root / f"{short_digest(digest)}-{hashlib.sha256(machine).hexdigest()[:8]}"

    def _provide(self, folder: Path, what: str, make: Callable[[Path], None]) -> Path:
        while True:
            if not folder.is_dir():
                self._make(folder, what, make)
            self._holding.enter_context(using(self.root.parent, folder.name))
            if folder.is_dir():  # Else `gc` took it in between.
                self.held.append(folder)
                if self._archive:
                    note_user(folder, self._archive)
                return folder

    def _make(self, folder: Path, what: str, make: Callable[[Path], None]) -> None:
        """Parallel jobs each make a draft, and the first to rename its own wins."""
        import shutil

        if self.context.offline:
            raise not_synced(what)
        self.context.listener.progress("Installing", what)
        self.root.mkdir(parents=True, exist_ok=True)
        draft = self.root / f".draft-{os.urandom(8).hex()}"
        try:
            make(draft)
            draft.rename(folder)
        except InstallerError as error:
            raise not_installed(what, error) from None
        except OSError:
            if not folder.is_dir():
                raise
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _lend_tackroom(site: Path) -> None:
    """Let an environment import this copy of tackroom, and meet a plugin's requirement of it."""
    files = {
        "tackroom/__init__.py": f"__path__ = [{str(PACKAGE)!a}]\n",
        f"tackroom-{VERSION}.dist-info/METADATA": (
            f"Metadata-Version: 2.1\nName: tackroom\nVersion: {VERSION}\n"
        ),
    }
    for name, text in files.items():
        (site / name).parent.mkdir()
        (site / name).write_text(text, encoding="utf-8")


def note_user(folder: Path, archive: Path) -> None:
    """`gc` cannot search an archive for the digests that it names, as it does a lock."""
    with contextlib.suppress(OSError):  # The home may be read-only by now.
        if not (note := folder / _note_name(archive)).exists():
            note.write_bytes(os.fsencode(archive))


def is_used_by_an_archive(folder: Path) -> bool:
    """Whether an archive that has used an environment is still there, as it was."""
    for note in folder.glob(".archive-*"):
        with contextlib.suppress(OSError):
            if note.name == _note_name(Path(os.fsdecode(note.read_bytes()))):
                return True
    return False


def _note_name(archive: Path) -> str:
    state = os.fsencode(f"{archive} {archive.stat().st_size} {archive.stat().st_mtime_ns}")
    return f".archive-{hashlib.sha256(state).hexdigest()[:16]}"


def short_digest(digest: str) -> str:
    """What the name of an environment's folder starts with."""
    return digest.removeprefix("sha256:")[:32]


def not_synced(what: str) -> TackroomError:
    message = f"this home has no environment for {what} yet"
    return TackroomError("OFFLINE", message, "run `tackroom sync` once, without --offline")


def not_installed(what: str, error: InstallerError) -> TackroomError:
    if "hash mismatch" in error.message.lower() or "EINTEGRITY" in error.message:
        message = f"a file of {what} is not the one that was locked:\n{error.message}"
        hint = "find out why it changed; if that is intended, run `tackroom lock --upgrade NAME`"
        return TackroomError("DIGEST_MISMATCH", message, hint)
    hint = "check the network, and your pip, uv or npm settings for indexes"
    return TackroomError("FETCH_FAILED", f"{what} cannot be installed:\n{error.message}", hint)
