"""The home, the shipped bundles and distributions, and what `-p` names."""

import os
from collections.abc import Container
from pathlib import Path

from tackroom.runtime.errors import TackroomError

from ..diagnostics import Diagnostic, DiagnosticError, suggest

LOCK = "tackroom.lock"
ARCHIVE_SUFFIX = ".tar.zst"
PACKAGE = Path(__file__).parent.parent.parent
BUNDLES, DISTROS = PACKAGE / "bundles", PACKAGE / "distros"


def default_home() -> Path:
    return Path(os.environ.get("TACKROOM_HOME") or "~/.tackroom").expanduser().absolute()


def shipped(kind: Path) -> list[str]:
    """The names under `BUNDLES` or `DISTROS`."""
    marker = "bundle.yml" if kind == BUNDLES else "profile.yml"
    return sorted(path.parent.name for path in kind.glob(f"*/{marker}"))


def is_shipped_bundle(name: str) -> bool:
    return name.isidentifier() and (BUNDLES / name / "bundle.yml").is_file()


def yaml_name(stem: str, names: Container[str], where: str) -> str | None:
    """`STEM.yml`, or `STEM.yaml` in its place. With both, one would be ignored in silence."""
    found = [name for name in (f"{stem}.yml", f"{stem}.yaml") if name in names]
    if len(found) > 1:
        message = f"{where} has both {found[0]} and {found[1]}"
        raise DiagnosticError(Diagnostic("AMBIGUOUS_FILE", message, hint="keep one of them"))
    return found[0] if found else None


def names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []


def is_profile(folder: Path) -> bool:
    return not {"profile.yml", "profile.yaml"}.isdisjoint(names_in(folder))


def is_dsh_profile(folder: Path) -> bool:
    manifest = folder / "package.json"
    if is_profile(folder) or not manifest.is_file():
        return False
    return b'"dsh"' in manifest.read_bytes() or folder.absolute().parent.name == "profiles"


def find_profile(name: str | os.PathLike[str], home: Path) -> Path:
    """A profile's folder, a lock or an archive: by path, in the home, or among the shipped."""
    text = os.fspath(name)
    if text.startswith("dsh:"):
        profiles = Path(os.environ.get("DSH_HOME") or "~/.dsh").expanduser() / "profiles"
        if not (profiles / text[4:] / "package.json").is_file():
            hint = suggest(text[4:], names_in(profiles), "set DSH_HOME, or start dsh with it once")
            raise TackroomError("NO_PROFILE", f"{profiles} has no profile {text[4:]!r}", hint)
        return profiles / text[4:]
    path = Path(os.path.expanduser(text))
    if path.name in ("profile.yml", "profile.yaml", "package.json") and path.is_file():
        return path.parent
    if is_profile(path) or is_dsh_profile(path) or (path / LOCK).is_file():
        return path
    if path.name == text:
        for folder in (home / "profiles" / text, DISTROS / text):
            if is_profile(folder):
                return folder
    if path.is_file():
        return path
    known = [*names_in(home / "profiles"), *shipped(DISTROS)]
    if text == ".":
        hint = f"run `tackroom init DIR`, or choose one with -p: {', '.join(known)}"
        raise TackroomError("NO_PROFILE", "this folder has no profile.yml", hint)
    message = f"{text} is no profile's folder, archive or name"
    raise TackroomError("NO_PROFILE", message, suggest(text, known))


def dsh_only(action: str) -> TackroomError:
    message = (
        f"a dsh profile's plugins are JavaScript and run in dsh, so tackroom cannot {action} it"
    )
    hint = "run `tackroom lock --check` on it, and then start it with `dsh --profile NAME`"
    return TackroomError("DSH_PROFILE", message, hint)
