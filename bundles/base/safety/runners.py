"""The two ways to confine a process, and the choice between them."""

import logging
import os
import shutil
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tackroom.runtime import TackroomError
from tackroom.runtime.kit.hidden import Hidden
from tackroom.runtime.seams.sandbox import Enforcement

from .process import Confinement, LandlockRules, RunnerError, launch
from .protected import outermost

log = logging.getLogger("tackroom")

# Not PATH, which often holds a folder that a confined command may write to.
SYSTEM_PATH = "/usr/bin:/bin:/usr/local/bin:/run/current-system/sw/bin"
ROOT_CAPABILITIES = ("CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER")
EVERYWHERE = Path("/")
UNIX_SOCKETS_GAP = "on this kernel it can reach local services through Unix sockets"


class Bounds(NamedTuple):
    """One command may write under `roots`, but not to `protected`. All paths are resolved."""

    roots: Sequence[Path] = ()
    protected: Collection[Path] = ()
    hidden: Collection[Path] = ()


class Runner(NamedTuple):
    """`confine` raises `RunnerError` for bounds that it cannot enforce."""

    enforcement: Enforcement
    confine: Callable[[Bounds], Confinement]


def bubblewrap(network: bool) -> Runner:
    if not (program := shutil.which("bwrap", path=SYSTEM_PATH)):
        raise RunnerError("bwrap is not installed")
    gaps: tuple[str, ...] = ()
    rules = None
    # A network namespace does not hold sockets that are files. Only Landlock can close those.
    if not network and _has_landlock(9):
        rules = LandlockRules([os.fsencode(EVERYWHERE)], close_unix=True)
    elif not network:
        gaps = (f"a command has no network, but {UNIX_SOCKETS_GAP}",)

    def confine(bounds: Bounds) -> Confinement:
        # The keeper is process 1 of a new namespace, so tackroom's /proc entry is out of sight.
        wrapper = [program, "--die-with-parent", "--unshare-pid", "--as-pid-1", "--unshare-ipc"]
        if not network:
            wrapper += ["--unshare-net"]
        wrapper += ["--cap-drop", "ALL"]
        for capability in ROOT_CAPABILITIES if os.geteuid() == 0 else ():
            wrapper += ["--cap-add", capability]
        return Confinement([*wrapper, *_mounts(bounds), "--"], rules)

    return Runner(Enforcement("bubblewrap", gaps), confine)


def _mounts(bounds: Bounds) -> list[str]:
    def is_writable(path: Path) -> bool:
        return any(path.is_relative_to(root) for root in bounds.roots)

    hidden = outermost([path for path in bounds.hidden if os.path.exists(path)])
    protected = outermost([path for path in bounds.protected if is_writable(path)])
    if EVERYWHERE in bounds.roots:
        mounts = ["--dev-bind", "/", "/"]
    else:
        mounts = ["--ro-bind", "/", "/", "--dev", "/dev"]
    # A mount point cannot be renamed, so each folder on the way to those paths becomes one. Deeper
    # mounts come first and are covered by the rest, so files still move freely between folders.
    on_the_way = {folder for path in (*hidden, *protected) for folder in path.parents}
    writable = {*filter(is_writable, on_the_way), *bounds.roots} - {EVERYWHERE}
    for folder in sorted(writable, reverse=True):
        mounts += ["--dev-bind", str(folder), str(folder)]  # A root may be, or hold, /dev.
    mounts += ["--proc", "/proc", "--remount-ro", "/proc"]
    for path in protected:
        mounts += ["--ro-bind", str(path), str(path)]
    for path in hidden:
        if path.is_dir():
            mounts += ["--tmpfs", str(path), "--remount-ro", str(path)]
        else:
            mounts += ["--ro-bind", os.devnull, str(path)]  # Such a mount lets no device be opened.
    if not bounds.roots:
        mounts += ["--remount-ro", "/dev"]
    return mounts


def landlock(network: bool, hides: bool) -> Runner:
    abi = landlock_abi()
    if not network and abi < 4:
        raise RunnerError("it can close the network only from Linux 6.7")
    gaps = [
        "a command can change the mode, owner and times of outside files",
        "it can change tackroom's home, the profile, and git's hooks and config, if they are in "
        "a writable folder",
    ]
    if abi < 3:
        gaps.append("on this kernel it can also truncate outside files")
    if hides:
        gaps.append("it can list the names in a hidden folder")
    if not network:
        others = "Multipath TCP and ICMP" if abi >= 10 else "UDP, which carries DNS, and ICMP"
        gaps.append(f"it cannot connect by TCP, but can use other protocols, such as {others}")
        if abi < 9:
            gaps.append(UNIX_SOCKETS_GAP)

    def confine(bounds: Bounds) -> Confinement:
        # Its rules only allow. Whatever may be renamed or written cannot be kept from a command.
        for path in bounds.hidden:
            for root in bounds.roots:
                if path.is_relative_to(root) or root.is_relative_to(path):
                    raise RunnerError(f"Landlock cannot hide {path} while {root} is writable")
        readable = [*map(os.fsencode, _all_but(bounds.hidden))] if bounds.hidden else None
        writable = [*map(os.fsencode, bounds.roots)]
        rules = LandlockRules(writable, readable, close_ip=not network, close_unix=not network)
        return Confinement((), rules)

    return Runner(Enforcement("landlock", tuple(gaps)), confine)


def _all_but(paths: Collection[Path]) -> Iterator[Path]:
    """The files and folders that together hold everything except `paths`."""
    hidden = Hidden(paths)
    on_the_way = {folder for path in outermost(paths) for folder in path.parents}
    for folder in on_the_way:
        if os.path.isdir(folder) and os.access(folder, os.R_OK | os.X_OK):
            for entry in folder.iterdir():
                if not (entry in on_the_way or entry.is_symlink() or hidden.covers(entry)):
                    yield entry


def landlock_abi() -> int:
    if sys.platform != "linux":
        raise RunnerError("it needs Linux")
    from . import keeper

    try:
        return keeper.invoke("syscall", keeper.CREATE_RULESET, 0, 0, 1)
    except OSError as error:
        raise RunnerError(f"this kernel does not offer it ({error.strerror})") from None


def _has_landlock(abi: int) -> bool:
    try:
        return landlock_abi() >= abi
    except RunnerError:
        return False


async def choose(wanted: str, keeper: bytes, *, network: bool, hides: bool) -> Runner:
    """The first runner that can really start a confined command here, or a `RunnerError`."""
    faults = []
    for name in ("bubblewrap", "landlock"):
        if wanted not in ("auto", name):
            continue
        try:
            runner = bubblewrap(network) if name == "bubblewrap" else landlock(network, hides)
            trial = runner.confine(Bounds())
            async with launch(keeper, trial, ["/bin/sh", "-c", ":"], Path("/"), {}):
                pass
        except RunnerError as error:
            faults.append(f"{name}: {error}")
            continue
        if gaps := "; ".join(runner.enforcement.gaps):
            advice = "bubblewrap stops more" if name == "landlock" else "List them in `hidden`"
            log.warning("the %s sandbox is partial: %s. %s.", name, gaps, advice)
        return runner
    raise RunnerError("; ".join(faults))


def unavailable(why: str, binding: Sequence[str]) -> TackroomError:
    """`binding` names the config fields that hold in every mode, so that no mode is a way out."""
    hint = (
        "install bubblewrap or use Linux 5.13 or later with Landlock; or run unconfined, by "
        "approving one call with sandbox_permissions danger-full-access, or with "
        "`--set permissions.config.preset=danger-full-access`"
    )
    message = f"the command did not run, because no sandbox works here ({why})"
    if binding:
        fields = " and ".join(binding)
        message = f"the command did not run, because no sandbox here can enforce {fields} ({why})"
        hint = f"the user can install bubblewrap and leave `runner` at auto, or change {fields}"
    return TackroomError("SANDBOX_UNAVAILABLE", message, hint)
