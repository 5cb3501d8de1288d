"""Python packages, through uv. Only wheels count, so no package's build script ever runs."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement

from tackroom.runtime.errors import TackroomError

from ...model.packages import LockedPackage, PackageSpec, normal_name
from .installer import Context, run_installer
from .pip_settings import as_uv_settings

OLDEST_PYTHON = "3.11"
PYTHON = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
_FOR_EVERY_PYTHON = ("--python", PYTHON, "--python-version", OLDEST_PYTHON)
_HASH = re.compile(r"[a-z0-9]+:[0-9a-f]+")
# tackroom is not on PyPI, so a package of that name there would be a stranger's.
_NEVER_TACKROOM = "tackroom; sys_platform == 'never'\n"
# Runs an entry point or a script, with only the standard library and one folder on the path.
_LAUNCHER = """\
import os, runpy, site, sys
from importlib.metadata import EntryPoint
_, folder, target, *sys.argv = sys.argv
site.addsitedir(folder)
os.environ["PYTHONPATH"] = folder
if os.path.isabs(target):
    runpy.run_path(target, run_name="__main__")
else:
    sys.exit(EntryPoint("", target, "").load()())"""
# What an installer makes of `#!python`. The second form is for a path that is long or has a space.
PYTHON_SHEBANG = re.compile(rb"\A#!(/bin/sh\n'''exec' .*\n' '''|.*python.*)")


class Target(NamedTuple):
    """Another machine, as uv names it: `3.13` and `x86_64-manylinux_2_28`."""

    python: str
    platform: str


def resolve(
    requirements: Sequence[str],
    earlier: Iterable[LockedPackage],
    upgrade: Collection[str],
    context: Context,
) -> list[LockedPackage]:
    """For every platform. `earlier` pins stay where they fit, unless `upgrade` names them."""
    with tempfile.TemporaryDirectory(prefix="tackroom-uv-") as scratch:
        asked, overrides, pins = (Path(scratch, f"{n}.txt") for n in ("asked", "overrides", "pins"))
        asked.write_text("\n".join(requirements), encoding="utf-8")
        overrides.write_text(_NEVER_TACKROOM, encoding="utf-8")
        moving = set(map(normal_name, upgrade))
        staying = [each for each in earlier if moving.isdisjoint(("*", each.name))]
        pins.write_text(_pins_text(staying), encoding="utf-8")
        flags = ["--universal", "--generate-hashes", "--no-header", "--no-annotate"]
        flags += _FOR_EVERY_PYTHON
        flags += ["--refresh"] if upgrade and not context.offline else []
        _uv_pip(["compile", asked, "--overrides", overrides, "-o", pins, *flags], context)
        return list(_read_pins(pins.read_text(encoding="utf-8")))


def newest(names: Sequence[str], context: Context) -> dict[str, str]:
    with tempfile.TemporaryDirectory(prefix="tackroom-uv-") as scratch:
        asked, pins = Path(scratch, "asked.txt"), Path(scratch, "pins.txt")
        asked.write_text("\n".join(names), encoding="utf-8")
        flags = ["--no-deps", "--universal", "--no-header", "--no-annotate", *_FOR_EVERY_PYTHON]
        flags += [] if context.offline else ["--refresh"]
        _uv_pip(["compile", asked, "-o", pins, *flags], context)
        # Of several versions for several Pythons, uv gives the highest last.
        return dict(re.findall(r"^([\w.-]+)==([^\s;]+)", pins.read_text(encoding="utf-8"), re.M))


def install(
    packages: Sequence[LockedPackage], folder: Path, context: Context, target: Target | None = None
) -> None:
    """Put the packages in a folder that is no virtual environment, by default for this machine."""
    flags: list[str | Path] = ["--python", PYTHON, "--target", folder]
    if target:
        flags += ["--python-version", target.python, "--python-platform", target.platform]
    _sync(packages, flags, context)


def make_venv(packages: Sequence[LockedPackage], folder: Path, context: Context) -> None:
    """It may be moved afterwards."""
    _uv(["venv", "--relocatable", "--no-project", "--python", PYTHON, folder], context)
    _sync(packages, ["--python", python_in(folder)], context)


def add_wheels(names: Sequence[str], wheels: Path, venv: Path, context: Context) -> None:
    """Install some of a folder's wheels, and nothing that they require."""
    flags = ["--no-deps", "--no-index", "--no-config", "--no-cache", "--find-links", str(wheels)]
    bare = {name: value for name, value in os.environ.items() if not name.startswith("UV_")}
    command = [find_uv(), "pip", "install", "--python", str(python_in(venv)), *flags, *names]
    run_installer(command, context.folder, bare)


def python_in(venv: Path) -> Path:
    return venv / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def commands(spec: PackageSpec, folder: Path) -> dict[str, list[str]]:
    """The commands that an installed package has, each as the start of a command line."""
    found = {}
    launcher = [PYTHON, "-I", "-S", "-c", _LAUNCHER, str(folder)]
    for package in metadata.distributions(name=spec.name, path=[str(folder)]):
        for file in package.files or ():
            if file.parent.name == "bin" and (script := folder / "bin" / file.name).is_file():
                with script.open("rb") as opened:
                    is_python = PYTHON_SHEBANG.match(opened.read(4096))
                found[file.name] = (
                    [*launcher, str(script), file.name] if is_python else [str(script)]
                )
        for point in package.entry_points.select(group="console_scripts"):
            found[point.name] = [*launcher, point.value, point.name]
    return found


def requirement_of(package: LockedPackage) -> Requirement:
    marker = f"; {package.marker}" if package.marker else ""
    try:
        return Requirement(f"{package.name}=={package.version}{marker}")
    except InvalidRequirement:
        message = f"the lock's package {package.name!r} is malformed"
        raise TackroomError("INVALID_LOCK", message, "run `tackroom lock --upgrade`") from None


def find_uv() -> str:
    try:
        from uv import find_uv_bin

        return find_uv_bin()
    except (ImportError, FileNotFoundError):
        if found := shutil.which("uv"):
            return found
    message = "locked Python packages need uv, which is not installed"
    hint = "install tackroom with its extra `ship`, or run `pip install uv`"
    raise TackroomError("MISSING_DEPENDENCY", message, hint)


def _sync(packages: Sequence[LockedPackage], where: Sequence[str | Path], context: Context) -> None:
    with tempfile.TemporaryDirectory(prefix="tackroom-uv-") as scratch:
        pins = Path(scratch, "pins.txt")
        pins.write_text(_pins_text(packages), encoding="utf-8")
        # Copies, since an edit to a hard link would change uv's cache too.
        _uv_pip(["sync", pins, "--require-hashes", "--link-mode", "copy", *where], context)


def _uv_pip(arguments: Sequence[str | Path], context: Context) -> None:
    flags, _ = as_uv_settings(context.folder)
    _uv(["pip", *arguments, "--no-build", *flags], context)


def _uv(arguments: Sequence[str | Path], context: Context) -> None:
    _, variables = as_uv_settings(context.folder)
    flags = ["--quiet", "--color", "never", "--no-python-downloads"]
    flags += ["--offline"] if context.offline else []
    run_installer([find_uv(), *arguments, *flags], context.folder, variables | {"UV_NO_WRAP": "1"})


def _pins_text(packages: Iterable[LockedPackage]) -> str:
    lines = []
    for package in packages:
        hashes = [f" --hash={each}" for each in package.hashes if _HASH.fullmatch(each)]
        lines.append(f"{requirement_of(package)}{''.join(hashes)}\n")
    return "".join(lines)


def _read_pins(text: str) -> Iterator[LockedPackage]:
    for line in text.replace("\\\n", " ").splitlines():
        pin, *hashes = (part.strip() for part in line.split("--hash="))
        if not pin or pin.startswith(("#", "-")):  # The user's settings may have uv name indexes.
            continue
        pinned = Requirement(pin)
        if pinned.url or not hashes:
            message = f"{pinned.name} does not come from an index that gives its hashes"
            hint = "publish its wheel to an index, or put it in a `find-links` folder"
            raise TackroomError("UNLOCKABLE", message, hint)
        [exact] = pinned.specifier
        marker = str(pinned.marker or "")
        yield LockedPackage(pinned.name, exact.version, tuple(sorted(hashes)), marker)
