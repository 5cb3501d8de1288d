"""The home, the shipped bundles and distributions, and the names of a profile's files."""

import os
from collections.abc import Container
from pathlib import Path

from ..model.diagnostics import Diagnostic, DiagnosticError

LOCK = "tackroom.lock"
TOOLS = "tackroom.tools.json"
WORKSPACE = "tackroom.workspace"  # With `.yml` or `.yaml`.
BATCH = "batch.json"  # In the home, while the locks of many profiles are being written.
ARCHIVE_SUFFIX = ".tar.zst"
PROVENANCE_SUFFIX = ".intoto.json"
OCI_CACHE = "cache/oci"  # In the home.
HOME, SHIPPED = "home:", "shipped:"  # Before a profile's name, they say where it is.
ZSTD_MAGIC, ZIP_MAGIC = b"\x28\xb5\x2f\xfd", b"PK\x03\x04"
PACKAGE = Path(__file__).parent.parent.parent
BUNDLES, DISTROS = PACKAGE / "bundles", PACKAGE / "distros"


def default_home() -> Path:
    """A user without a home directory gets the path that Debian gives such accounts."""
    try:
        return Path(os.environ.get("TACKROOM_HOME") or "~/.tackroom").expanduser().absolute()
    except RuntimeError:
        return Path("/nonexistent/.tackroom")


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
    except OSError:
        if os.path.isfile(folder):  # Wine calls that an invalid name.
            return []
        raise


def is_profile(folder: Path) -> bool:
    return not {"profile.yml", "profile.yaml"}.isdisjoint(names_in(folder))


def find_workspace(folder: Path) -> Path | None:
    """The nearest workspace's file, in a folder or above it."""
    for above in (folder, *folder.parents):
        names = [f"{WORKSPACE}.yml", f"{WORKSPACE}.yaml"]
        present = [name for name in names if os.path.lexists(above / name)]
        if name := yaml_name(WORKSPACE, present, str(above)):
            return above / name
    return None


def is_archive(path: Path) -> bool:
    """Say whether a file is, or is named like, an archive or a wheel."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        has_magic = file.read(4) in (ZSTD_MAGIC, ZIP_MAGIC)
    return has_magic or path.name.endswith((ARCHIVE_SUFFIX, ".whl"))
