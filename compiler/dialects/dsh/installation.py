"""Finds dsh. It is run only if its bundles cannot be read, and never from the profile's folder."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tackroom.runtime.errors import TackroomError

from .names import HOST
from .packages import Package, find_package
from .release import Release

# All that dsh gets of the environment, beside PATH: what a program needs to start.
_INHERITED = (
    *("HOME", "LANG", "LC_ALL", "TMPDIR"),
    *("APPDATA", "COMSPEC", "LOCALAPPDATA", "PATHEXT", "SYSTEMROOT", "TEMP", "TMP", "USERPROFILE"),
)
_SECONDS = 120


class Installation(NamedTuple):
    """dsh as an npm `package`, or as one `executable` with its bundles inside."""

    release: Release
    package: Path | None = None
    executable: Path | None = None


def find_installation(given: Path | None, profile: Path) -> Installation:
    """From `--dsh-install`, else from `dsh` on PATH, else from the links in the dsh home."""
    chosen = given or _on_path(profile)
    start = chosen or find_package(HOST, profile)
    for folder in _candidates(start.resolve()) if start else ():
        if (folder / "package.json").is_file():
            package = Package(HOST, folder)
            if package.get("name") == HOST:
                return Installation(Release(package.version), package=folder.resolve())
    if not chosen:
        return Installation(Release("unknown"))
    for path in (chosen, chosen / "dsh", chosen / "bin" / "dsh"):
        if not (path.is_file() and os.access(path, os.X_OK)):
            continue
        if _is_inside(path, profile):
            message = f"{path} is inside the profile, whose code tackroom does not run"
            raise TackroomError("NO_DSH", message, "install dsh outside the profile's folder")
        with tempfile.TemporaryDirectory() as home:
            version = _run(path.absolute(), profile, Path(home), "--version").stdout.strip()
        return Installation(Release(version), executable=path.absolute())
    if given and (given / "node_modules").is_dir():
        return Installation(Release("unknown"), package=given.resolve())
    hint = "give the folder that holds node_modules/@deepseek-ai/dsh, or the dsh executable"
    raise TackroomError("NO_DSH", f"{chosen} is not an installation of dsh", hint)


def _is_inside(path: Path, profile: Path) -> bool:
    """Whether the profile holds a file, or a link on the way to it."""
    real = os.path.realpath(profile)
    steps = (path.absolute(), *path.absolute().parents)
    return any(Path(os.path.realpath(step)).is_relative_to(real) for step in steps)


def _search_path(profile: Path) -> list[str]:
    """PATH, without the entries that depend on the current folder or lead into the profile."""
    return [
        entry
        for entry in os.get_exec_path()
        if os.path.isabs(entry) and not _is_inside(Path(entry), profile)
    ]


def _on_path(profile: Path) -> Path | None:
    for entry in _search_path(profile):
        # Given a bare name, `which` also looks in the current folder on Windows.
        for name in ("dsh.exe", "dsh.cmd") if os.name == "nt" else ("dsh",):
            found = shutil.which(os.path.join(entry, name))
            if found and not _is_inside(Path(found), profile):
                return Path(found)
    return None


def _candidates(start: Path) -> Iterator[Path]:
    yield from (start, *start.parents[:2])
    for prefix in (start, start / "lib"):
        yield prefix / "node_modules" / HOST
    yield start / HOST
    if start.is_file():  # pnpm and Windows install a script that names the real file.
        with start.open("rb") as script:
            named = re.search(
                rb'(?:\$basedir|%~?dp0%?)[/\\]([^"\n]*dsh)[/\\]lib', script.read(65536)
            )
        if named:
            yield start.parent / os.fsdecode(named[1]).replace("\\", "/")


def dump_built_in(executable: Path, profile: Path, bundles: Sequence[str]) -> str:
    """What some bundles compose to. dsh rewrites files as it dumps, so it gets a scratch home."""
    with tempfile.TemporaryDirectory() as home:
        scratch = Path(home, "profiles", "tackroom")
        scratch.mkdir(parents=True)
        manifest = {"name": "scratch", "dsh": {"profile": {"bundles": list(bundles)}}}
        (scratch / "package.json").write_text(json.dumps(manifest))
        for name in bundles:
            is_outsider = not name.startswith(HOST) and ".." not in Path(name).parts
            if is_outsider and not os.path.isabs(name) and (folder := find_package(name, profile)):
                copy = scratch / "node_modules" / name
                shutil.copytree(folder, copy, symlinks=True, dirs_exist_ok=True)
        arguments = ("--profile", "tackroom", "--dump-default-config")
        done = _run(executable, profile, Path(home), *arguments)
    skipped = re.findall(r'^dsh: skipping profile bundle (".*?")', done.stderr, re.M)
    return "".join(f"# skipped {name}\n" for name in skipped) + done.stdout


def _run(
    executable: Path, profile: Path, home: Path, *arguments: str
) -> subprocess.CompletedProcess[str]:
    """It starts in the scratch home, so that it finds no `.env` or module of a checkout."""
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    environment["PATH"] = os.pathsep.join(_search_path(profile))
    environment |= {"DSH_HOME": str(home), "DSH_TELEMETRY_DISABLED": "1"}
    try:
        done = subprocess.run(
            [executable, *arguments],
            cwd=home,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise TackroomError("NO_DSH", f"{executable} did not answer in {_SECONDS} s") from None
    if done.returncode:
        errors = (line for line in done.stderr.splitlines() if line.startswith("Error"))
        said = next(errors, done.stderr[-300:]).replace(str(home), "$DSH_HOME").strip()
        raise TackroomError("DSH_FAILED", said, "mend that, or use --dsh-install")
    return done
