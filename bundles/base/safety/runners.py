"""The ways to confine a process on Linux, and the choice of a runner."""

import logging
import os
import shutil
import sys
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from tackroom.runtime import TackroomError
from tackroom.runtime.kit.hidden import Hidden
from tackroom.runtime.seams.sandbox import Enforcement

from .bounds import EVERYWHERE, Bounds, Runner
from .process import Confinement, LandlockRules, RunnerError, launch
from .protected import outermost
from .seatbelt import prove, seatbelt

log = logging.getLogger("tackroom")

# Not PATH, which often holds a folder that a confined command may write to.
SYSTEM_PATH = "/usr/bin:/bin:/usr/local/bin:/run/current-system/sw/bin"
ROOT_CAPABILITIES = ("CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER")
AUTOMATIC = ("seatbelt",) if sys.platform == "darwin" else ("bubblewrap", "landlock")
UNIX_SOCKETS_GAP = "on this kernel it can reach local services through Unix sockets"
ADVICE = {
    "bubblewrap": "List them in `hidden`",
    "landlock": "bubblewrap stops more",
    "seatbelt": "It has passed a trial here, but no Mac has run its tests",
}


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
    hidden = outermost([path for path in bounds.hidden if os.path.exists(path)])
    protected = outermost([path for path in bounds.protected if bounds.is_under_a_root(path)])
    if EVERYWHERE in bounds.roots:
        mounts = ["--dev-bind", "/", "/"]
    else:
        mounts = ["--ro-bind", "/", "/", "--dev", "/dev"]
    # A mount point cannot be renamed, so each folder on the way to those paths becomes one. Deeper
    # mounts come first and are covered by the rest, so files still move freely between folders.
    on_the_way = Bounds(bounds.roots, protected, hidden).on_the_way
    writable = {*on_the_way, *bounds.roots} - {EVERYWHERE}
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


def _named(name: str, network: bool, hides: bool) -> Runner:
    if name == "bubblewrap":
        return bubblewrap(network)
    if name == "landlock":
        return landlock(network, hides)
    if not (program := shutil.which("sandbox-exec", path=SYSTEM_PATH)):
        raise RunnerError("sandbox-exec is not installed; it is a part of macOS")
    return seatbelt(program, network)


async def choose(wanted: str, keeper: bytes, *, network: bool, hides: bool) -> Runner:
    """The first runner that can really start a confined command here, or a `RunnerError`."""
    faults = []
    for name in AUTOMATIC if wanted == "auto" else (wanted,):
        try:
            runner = _named(name, network, hides)
            trial = runner.confine(Bounds())
            async with launch(keeper, trial, ["/bin/sh", "-c", ":"], Path("/"), {}):
                pass
            if name == "seatbelt":
                await prove(runner, keeper, network=network, hides=hides)
        except RunnerError as error:
            faults.append(f"{name}: {error}")
            continue
        if gaps := "; ".join(runner.enforcement.gaps):
            log.warning("the %s sandbox is partial: %s. %s.", name, gaps, ADVICE[name])
        return runner
    raise RunnerError("; ".join(faults))


def unavailable(why: str, binding: Sequence[str]) -> TackroomError:
    """`binding` names the config fields that hold in every mode, so that no mode is a way out."""
    remedy = "install bubblewrap"
    if "seatbelt" in AUTOMATIC:
        remedy = "start tackroom outside any other sandbox"
    elif not binding:
        remedy = "install bubblewrap or use Linux 5.13 or later with Landlock"
    remedy += " and leave `runner` at auto"
    hint = (
        f"{remedy}; or run unconfined, by "
        "approving one call with sandbox_permissions danger-full-access, or with "
        "`--set permissions.config.preset=danger-full-access`"
    )
    message = f"the command did not run, because no sandbox works here ({why})"
    if binding:
        fields = " and ".join(binding)
        message = f"the command did not run, because no sandbox here can enforce {fields} ({why})"
        hint = f"the user can {remedy}, or change {fields}"
    return TackroomError("SANDBOX_UNAVAILABLE", message, hint)
