"""Node packages, through npm. No package's install script ever runs."""

import json
import os
import shutil
import tempfile
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.values import JsonObject

from ...model.packages import NPM, LockedPackage, PackageSpec
from .installer import Context, run_installer

# What `npm ci` needs of an entry, beside its version and its hash.
_DETAILS = (
    *("name", "bin", "os", "cpu", "libc", "optional", "peer", "inBundle", "bundleDependencies"),
    *("dependencies", "optionalDependencies", "peerDependencies", "peerDependenciesMeta"),
)
# A user's settings must not shape the tree, or another machine could not install it as locked.
_SAME_EVERYWHERE = (
    *("--global=false", "--package-lock=true", "--install-strategy=hoisted"),
    *("--legacy-peer-deps=false", "--include=optional", "--include=peer"),
)


def resolve(
    requirements: Sequence[str],
    earlier: Iterable[LockedPackage],
    upgrade: Collection[str],
    context: Context,
) -> list[LockedPackage]:
    """`earlier` pins stay where they fit, unless in `upgrade`. The asked one comes first."""
    [spec] = (PackageSpec.parse(f"{NPM}:{text}") for text in requirements)
    staying = [each for each in earlier if "*" not in upgrade and each.name not in upgrade]
    entries = _resolved_entries({spec.name: spec.range}, staying, context)
    paths = sorted(filter(None, entries), key=lambda path: path != f"node_modules/{spec.name}")
    return [_locked(path, entries[path]) for path in paths]


def newest(names: Sequence[str], context: Context) -> dict[str, str]:
    entries = _resolved_entries(dict.fromkeys(names, "latest"), (), context, "--force")
    return {name: entries[f"node_modules/{name}"]["version"] for name in names}


def install(packages: Sequence[LockedPackage], folder: Path, context: Context) -> None:
    """The first package is the one that was asked for."""
    folder.mkdir()
    _write_project(folder, {packages[0].name: packages[0].version}, packages)
    _npm(["ci"], folder, context)


def commands(spec: PackageSpec, folder: Path) -> dict[str, list[str]]:
    """The commands that an installed package has, each as the start of a command line."""
    root = folder / "node_modules" / spec.name
    listed = json.loads((root / "package.json").read_bytes()).get("bin", {})
    if isinstance(listed, str):
        listed = {spec.name.rpartition("/")[2]: listed}
    found = {}
    for name, path in listed.items():
        if (file := root / path).is_file():
            with file.open("rb") as opened:
                is_script = b"node" in opened.readline(200) or file.suffix.endswith("js")
            found[name] = [find_program("node"), str(file)] if is_script else [str(file)]
    return found


def find_program(name: str) -> str:
    if found := shutil.which(name):
        return found
    message = f"a package from npm needs `{name}`, which is not on PATH"
    raise TackroomError("MISSING_DEPENDENCY", message, "install Node.js")


def _resolved_entries(
    wanted: JsonObject, earlier: Iterable[LockedPackage], context: Context, *more: str
) -> JsonObject:
    with tempfile.TemporaryDirectory(prefix="tackroom-npm-") as scratch:
        folder = Path(scratch)
        _write_project(folder, wanted, earlier)
        flags = ["--package-lock-only", "--lockfile-version=3", "--omit-lockfile-registry-resolved"]
        _npm(["install", *flags, *more], folder, context)
        entries: JsonObject = json.loads((folder / "package-lock.json").read_bytes())["packages"]
    return entries


def nearest_npmrc(folder: Path) -> Path | None:
    """The one in a profile's folder or, as at the root of a workspace, above it."""
    files = (above / ".npmrc" for above in (folder.absolute(), *folder.absolute().parents))
    return next(filter(os.path.isfile, files), None)


def _npm(arguments: Sequence[str], folder: Path, context: Context) -> None:
    flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error", "--color=false"]
    flags += ["--offline"] if context.offline else []
    if own := nearest_npmrc(context.folder):  # npm looks for it only beside package.json.
        shutil.copyfile(own, folder / ".npmrc")
    try:
        run_installer([find_program("npm"), *_SAME_EVERYWHERE, *arguments, *flags], folder)
    finally:
        (folder / ".npmrc").unlink(missing_ok=True)


def _write_project(folder: Path, wanted: JsonObject, packages: Iterable[LockedPackage]) -> None:
    project = {"name": "tackroom-program", "dependencies": wanted}
    entries: dict[str, object] = {"": project}
    for each in packages:
        if not each.path.startswith("node_modules/") or ".." in each.path.split("/"):
            message = f"the lock's package {each.name!r} is malformed"
            raise TackroomError("INVALID_LOCK", message, "run `tackroom lock --upgrade`")
        details = {key: each.details[key] for key in _DETAILS if key in each.details}
        integrity = {"integrity": " ".join(each.hashes)} if each.hashes else {}
        entries[each.path] = {"version": each.version, **integrity, **details}
    lock = {"name": project["name"], "lockfileVersion": 3, "packages": entries}
    (folder / "package.json").write_text(json.dumps(project), encoding="utf-8")
    (folder / "package-lock.json").write_text(json.dumps(lock), encoding="utf-8")


def _locked(path: str, entry: JsonObject) -> LockedPackage:
    name = entry.get("name") or path.rpartition("node_modules/")[2]
    if "resolved" in entry or not (entry.get("integrity") or entry.get("inBundle")):
        message = f"{name} does not come from a registry that gives its hash"
        raise TackroomError(
            "UNLOCKABLE", message, "install it yourself, and name it with `command`"
        )
    hashes = tuple(entry.get("integrity", "").split())
    details = {key: entry[key] for key in _DETAILS if key in entry}
    return LockedPackage(name, entry["version"], hashes, path=path, details=details)
