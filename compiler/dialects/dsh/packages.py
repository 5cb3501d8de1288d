"""Finds dsh and its packages as Node would, without Node."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import Content, normalise
from tackroom.runtime.values import JsonObject

from ...model.diagnostics import Diagnostic, DiagnosticError
from ...model.origins import Origin, SourceFile
from ...reading.text import decode, nearby, read_bytes
from .names import HOST
from .release import Release

_CODE = (".js", ".mjs", ".cjs", ".ts")


class Package:
    def __init__(self, name: str, folder: Path, label: str = "") -> None:
        self.name, self.folder = name, folder
        path = folder / "package.json"
        self.data = read_bytes(path)
        layer = "profile" if label else f"bundle:{name}"
        label = label or f"<{name}>/package.json"
        self.source = decode(self.data, SourceFile(layer, label, path=nearby(path)))
        try:
            self.manifest = json.loads(self.source.text)
        except json.JSONDecodeError as error:
            origin = Origin(self.source, error.lineno, error.colno)
            fault = Diagnostic("SYNTAX", f"unreadable JSON: {error.msg}", origin, "mend it")
            raise DiagnosticError(fault) from None

    def get(self, *keys: str) -> Any:
        value = self.manifest
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def mapping(self, key: str) -> JsonObject:
        return value if isinstance(value := self.get(key), dict) else {}

    @property
    def version(self) -> str:
        return str(self.get("version") or "0.0.0")

    def origin_of(self, *texts: str) -> Origin:
        """Where some JSON strings stand, each after the one before."""
        text, at = self.source.text, 0
        for wanted in texts:
            at = max(at, text.find(json.dumps(wanted, ensure_ascii=False), at))
        return Origin(self.source, text.count("\n", 0, at) + 1, at - text.rfind("\n", 0, at))


class PackageContent(Content):
    """A package's files, read when first wanted. Its code may well be in `dist/` or `build/`."""

    def __init__(self, place: Path, profile: Path) -> None:
        self.root, self._profile = place, os.path.realpath(profile)

    @cached_property
    def files(self) -> dict[str, bytes]:  # type: ignore[override]
        place, found = self.root or Path(), {}
        place = place.parent if place.is_file() else place  # A module may import its neighbours.
        has_profile = Path(self._profile).is_relative_to(os.path.realpath(place))
        for folder, folders, names in os.walk(place):
            folders[:] = [name for name in folders if name not in ("node_modules", ".git")]
            if has_profile and Path(os.path.realpath(folder)).is_relative_to(self._profile):
                names = [name for name in names if name.endswith(_CODE)]  # Not the lock, or pins.
            for path in (Path(folder, name) for name in names if name != ".DS_Store"):
                if path.is_file():
                    found[path.relative_to(place).as_posix()] = normalise(path.read_bytes())
        return dict(sorted(found.items()))


class Installation(NamedTuple):
    """dsh as an npm `package`, or as one `executable` with its bundles inside."""

    release: Release
    package: Path | None = None
    executable: Path | None = None


def find_package(name: str, start: Path | None) -> Path | None:
    """Node's search: `node_modules` in a folder, and then in each folder above it."""
    for folder in (start, *start.parents) if start else ():
        if (
            folder.name != "node_modules"
            and (folder / "node_modules" / name / "package.json").is_file()
        ):
            return folder / "node_modules" / name
    return None


def find_installation(given: Path | None, profile: Path) -> Installation:
    """From `--dsh-install`, else from `dsh` on PATH, else from the links in the dsh home."""
    on_path = shutil.which("dsh")
    if not (start := given or (Path(on_path) if on_path else find_package(HOST, profile))):
        return Installation(Release("unknown"))
    for folder in _candidates(start.resolve()):
        if (folder / "package.json").is_file() and (package := Package(HOST, folder)).get(
            "name"
        ) == HOST:
            return Installation(Release(package.version), package=folder.resolve())
    for path in (start, start / "dsh", start / "bin" / "dsh"):
        if path.is_file() and os.access(path, os.X_OK):
            with tempfile.TemporaryDirectory() as home:
                version = _run(path, Path(home), "--version").strip()
            return Installation(Release(version), executable=path.absolute())
    if given and (given / "node_modules").is_dir():
        return Installation(Release("unknown"), package=given.resolve())
    hint = "give the folder that holds node_modules/@deepseek-ai/dsh, or the dsh executable"
    raise TackroomError("NO_DSH", f"{start} is not an installation of dsh", hint)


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
        (scratch := Path(home, "profiles", "tackroom")).mkdir(parents=True)
        manifest = {"name": "scratch", "dsh": {"profile": {"bundles": list(bundles)}}}
        (scratch / "package.json").write_text(json.dumps(manifest))
        for name in bundles:
            if not name.startswith(HOST) and (folder := find_package(name, profile)):
                shutil.copytree(
                    folder, scratch / "node_modules" / name, symlinks=True, dirs_exist_ok=True
                )
        return _run(
            executable,
            Path(home),
            "--profile",
            "tackroom",
            "--dump-default-config",
            complaints=True,
        )


def _run(executable: Path, home: Path, *arguments: str, complaints: bool = False) -> str:
    environment = {**os.environ, "DSH_HOME": str(home), "DSH_TELEMETRY_DISABLED": "1"}
    try:
        done = subprocess.run(
            [executable, *arguments],
            env=environment,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=120,
        )
    except subprocess.TimeoutExpired:
        raise TackroomError("NO_DSH", f"{executable} did not answer in 120 s") from None
    if done.returncode:
        said = next(
            (line for line in done.stderr.splitlines() if line.startswith("Error")),
            done.stderr[-300:],
        )
        raise TackroomError(
            "DSH_FAILED",
            said.replace(str(home), "$DSH_HOME").strip(),
            "mend that, or use --dsh-install",
        )
    skipped = (
        re.findall(r'^dsh: skipping profile bundle (".*?")', done.stderr, re.M)
        if complaints
        else []
    )
    return "".join(f"# skipped {name}\n" for name in skipped) + done.stdout
