"""The compiler's public functions. Each does what the command of the same name does.

They share their arguments. `profile` is what `-p` takes; `patches`, `sets` and `policies` are
`--patch`, `--set` and `--policy`; `use_home=False` is `--no-home`.
"""

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Literal, Protocol, TypeVar

import attrs

from tackroom.runtime.manifest.model import Distribution, Manifest
from tackroom.runtime.values import JsonObject

from .model.diagnostics import CompileError, Diagnostic, Related, fails
from .model.origins import Origin
from .project import Drift, Project, Workspace, compare_locks, names_profile
from .reports.diff import Difference
from .sources.options import Options, Packing
from .sources.places import default_home

__all__ = [
    "Artifact",
    "AuditReport",
    "Compilation",
    "CompileError",
    "Diagnostic",
    "Difference",
    "LockReport",
    "Origin",
    "Related",
    "WorkspaceReport",
    "audit_profile",
    "build_profile",
    "check_lock",
    "compile_profile",
    "diff",
    "lock_profile",
    "lock_workspace",
    "read_lock",
    "workspace_profiles",
]

T = TypeVar("T")
StrPath = str | os.PathLike[str]


class Compilation(Protocol):
    """The outcome of a compile. Unless it is `ok`, `manifest` raises `CompileError`."""

    @property
    def ok(self) -> bool: ...

    @property
    def diagnostics(self) -> Sequence[Diagnostic]: ...

    @property
    def manifest(self) -> Manifest:
        """What `run` would boot. For what `lock` would write, see `check_lock`."""

    @property
    def distribution(self) -> Distribution:
        """What `tackroom.runtime.boot` takes."""


@attrs.frozen(kw_only=True)
class LockReport:
    """`manifest` is what `lock` writes. `changed` says that the file held something else.

    `diagnostics` are the compile's warnings and, from `check_lock`, the drift as errors.
    """

    path: Path
    manifest: Manifest
    changed: bool
    changes: Sequence[Difference]
    diagnostics: Sequence[Diagnostic]


@attrs.frozen(kw_only=True)
class AuditReport:
    """`ok` is false where `audit` would exit with 1. `document` is what `audit --json` prints."""

    manifest: Manifest
    ok: bool
    findings: Sequence[Diagnostic]
    document: JsonObject


@attrs.frozen(kw_only=True)
class Artifact:
    """A built file. `sha256` is that of the file, in hex."""

    path: Path
    sha256: str
    manifest: Manifest


@attrs.frozen(kw_only=True)
class WorkspaceReport:
    """`diagnostics` has each fault once. `document` is what `lock --all --json` prints."""

    ok: bool
    diagnostics: Sequence[Diagnostic]
    document: JsonObject


def compile_profile(
    profile: StrPath = ".",
    *,
    home: StrPath | None = None,
    patches: Sequence[StrPath] = (),
    sets: Sequence[str] = (),
    policies: Sequence[StrPath] = (),
    use_home: bool = True,
    offline: bool = False,
) -> Compilation:
    """Compile as `run` does. Faults of the profile are diagnostics, not exceptions."""
    options = _options(home, patches, sets, policies, use_home, offline)
    return Project.open(profile, options).attempt()


def lock_profile(
    profile: StrPath = ".",
    *,
    home: StrPath | None = None,
    patches: Sequence[StrPath] = (),
    sets: Sequence[str] = (),
    policies: Sequence[StrPath] = (),
    use_home: bool = True,
    offline: bool = False,
    strict: bool = False,
    upgrade: bool | Collection[str] = False,
    drop_policy: bool = False,
    downgrade: bool = False,
) -> LockReport:
    """Write the lock, and record a generation. Raises `CompileError`, and then writes nothing.

    `upgrade` moves the pins of the sources that it names, or with True of all.
    """
    options = _options(home, patches, sets, policies, use_home, offline, strict)
    moving = ["*"] if upgrade is True else _each(upgrade or ())
    options = options._replace(upgrade=moving, drop_policy=drop_policy, downgrade=downgrade)
    drift = Project.open(profile, options).lock()
    return _lock_report(drift, drift.compiled.diagnostics)


def check_lock(
    profile: StrPath = ".",
    *,
    home: StrPath | None = None,
    patches: Sequence[StrPath] = (),
    sets: Sequence[str] = (),
    policies: Sequence[StrPath] = (),
    use_home: bool = True,
    offline: bool = False,
    strict: bool = False,
) -> LockReport:
    """Say what `lock_profile` would change, and change nothing. Raises `CompileError`."""
    options = _options(home, patches, sets, policies, use_home, offline, strict)
    drift = Project.open(profile, options).drift()
    return _lock_report(drift, [*drift.compiled.diagnostics, *drift.problems])


def audit_profile(
    profile: StrPath = ".",
    *,
    home: StrPath | None = None,
    patches: Sequence[StrPath] = (),
    sets: Sequence[str] = (),
    policies: Sequence[StrPath] = (),
    use_home: bool = True,
    offline: bool = False,
    strict: bool = False,
) -> AuditReport:
    """Audit a profile, a lock alone or an archive. Raises `CompileError` if there are no rows."""
    options = _options(home, patches, sets, policies, use_home, offline, strict)
    audit = Project.open(profile, options).audit()
    return AuditReport(
        manifest=audit.lock.manifest,
        ok=not fails(audit.findings, strict=strict),
        findings=audit.findings,
        document=audit.to_json(),
    )


def build_profile(
    profile: StrPath = ".",
    *,
    format: Literal["archive", "wheel", "pex", "image"] = "archive",
    output: StrPath | None = None,
    with_home: bool = False,
    home: StrPath | None = None,
    patches: Sequence[StrPath] = (),
    sets: Sequence[str] = (),
    policies: Sequence[StrPath] = (),
    offline: bool = False,
    strict: bool = False,
    sign: StrPath | None = None,
    base: str | None = None,
    platform: str | None = None,
) -> Artifact:
    """Pack a profile's lock. Raises `TackroomError` with `LOCK_DRIFT` if that is out of date."""
    if format not in ("archive", "wheel", "pex", "image"):
        raise ValueError(f"format must be 'archive', 'wheel', 'pex' or 'image', not {format!r}")
    options = _options(home, patches, sets, policies, True, offline, strict)
    place = os.fspath(output) if output else None
    packing = Packing(Path(sign) if sign else None, base, platform)
    built = Project.open(profile, options).build(
        format, place, with_home=with_home, packing=packing
    )
    return Artifact(path=built.path, sha256=built.sha256, manifest=built.lock.manifest)


def workspace_profiles(folder: StrPath = ".", *, home: StrPath | None = None) -> list[Path]:
    """The profiles that `lock --all` would lock in a folder, for the functions above."""
    return Workspace.find(Path(folder), _options(home)).places()


def lock_workspace(
    folder: StrPath = ".",
    *,
    check: bool = False,
    home: StrPath | None = None,
    patches: Sequence[StrPath] = (),
    sets: Sequence[str] = (),
    policies: Sequence[StrPath] = (),
    use_home: bool = True,
    offline: bool = False,
    strict: bool = False,
) -> WorkspaceReport:
    """Write every lock of the workspace that a folder is in, or none; with `check`, none."""
    options = _options(home, patches, sets, policies, use_home, offline, strict)
    workspace = Workspace.find(Path(folder), options)
    results = workspace.drift(itemised=True) if check else workspace.lock()
    return WorkspaceReport(
        ok=not results.failed,
        diagnostics=[shared.item for shared in results.diagnostics()],
        document=results.to_json(lambda locked: locked._asdict(), with_changes=True),
    )


def read_lock(path: StrPath, *, home: StrPath | None = None) -> Manifest:
    """Read a lock, or the one in a folder or an archive. An edited one raises `TackroomError`."""
    options = _options(home)
    is_named = names_profile(os.fspath(path), options.home)
    project = Project.open(path, options) if is_named else Project(Path(path), options)
    return project.read_lock().manifest


def diff(before: Manifest, after: Manifest) -> Sequence[Difference]:
    """Compare two manifests by meaning, with the changes that bear on security first."""
    return compare_locks(before, after)


def _options(
    home: StrPath | None,
    patches: Sequence[StrPath] = (),
    sets: Sequence[str] = (),
    policies: Sequence[StrPath] = (),
    use_home: bool = True,
    offline: bool = False,
    strict: bool = False,
) -> Options:
    return Options(
        home=Path(home) if home else default_home(),
        patches=[Path(path) for path in _each(patches)],
        sets=_each(sets),
        policies=[Path(path) for path in _each(policies)],
        use_home=use_home,
        offline=offline,
        strict=strict,
    )


def _each(items: Collection[T]) -> list[T]:
    """A lone string would be taken for a list of its letters."""
    if isinstance(items, str):
        raise TypeError("give a list of strings, not one string")
    return list(items)


def _lock_report(drift: Drift, diagnostics: Sequence[Diagnostic]) -> LockReport:
    return LockReport(
        path=drift.path,
        manifest=drift.compiled.manifest,
        changed=drift.changed,
        changes=drift.differences,
        diagnostics=diagnostics,
    )
