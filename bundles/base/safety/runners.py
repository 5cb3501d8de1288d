"""The two ways to confine a process, and the choice between them."""

import logging
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from tackroom.runtime import TackroomError
from tackroom.runtime.seams.sandbox import Enforcement

from .process import Confinement, RunnerError, launch

log = logging.getLogger("tackroom")

# Not PATH, which often holds a folder that a confined command may write to.
SYSTEM_PATH = "/usr/bin:/bin:/usr/local/bin:/run/current-system/sw/bin"
ROOT_CAPABILITIES = ("CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER")


class Runner(NamedTuple):
    enforcement: Enforcement
    confine: Callable[[Sequence[Path]], Confinement]


def bubblewrap() -> Runner:
    if not (program := shutil.which("bwrap", path=SYSTEM_PATH)):
        raise RunnerError("bwrap is not installed")

    def confine(roots: Sequence[Path]) -> Confinement:
        # The keeper is process 1 of a new namespace, so tackroom's /proc entry is out of sight.
        wrapper = [program, "--die-with-parent", "--unshare-pid", "--as-pid-1", "--unshare-ipc"]
        wrapper += ["--cap-drop", "ALL"]
        for capability in ROOT_CAPABILITIES if os.geteuid() == 0 else ():
            wrapper += ["--cap-add", capability]
        wrapper += ["--ro-bind", "/", "/", "--dev", "/dev"]
        for root in roots:
            wrapper += ["--dev-bind", str(root), str(root)]  # A root may be, or hold, /dev.
        wrapper += ["--proc", "/proc", "--remount-ro", "/proc"]
        if not roots:
            wrapper += ["--remount-ro", "/dev"]
        return Confinement(wrapper=[*wrapper, "--"])

    return Runner(Enforcement("bubblewrap"), confine)


def landlock() -> Runner:
    gaps: tuple[str, ...] = ("a command can change the mode, owner and times of outside files",)
    if landlock_abi() < 3:
        gaps += ("on this kernel it can also truncate them",)
    return Runner(Enforcement("landlock", gaps), lambda roots: Confinement((), [*map(str, roots)]))


def landlock_abi() -> int:
    if sys.platform != "linux":
        raise RunnerError("it needs Linux")
    from . import keeper

    try:
        return keeper.invoke("syscall", keeper.CREATE_RULESET, 0, 0, 1)
    except OSError as error:
        raise RunnerError(f"this kernel does not offer it ({error.strerror})") from None


async def choose(wanted: str, keeper: bytes) -> Runner:
    """The first runner that can really start a confined command here."""
    faults = []
    for name, make in {"bubblewrap": bubblewrap, "landlock": landlock}.items():
        if wanted not in ("auto", name):
            continue
        try:
            runner = make()
            async with launch(keeper, runner.confine([]), ["/bin/sh", "-c", ":"], Path("/"), {}):
                pass
        except RunnerError as error:
            faults.append(f"{name}: {error}")
            continue
        if gaps := "; ".join(runner.enforcement.gaps):
            log.warning("the %s sandbox is partial: %s. bubblewrap stops that too.", name, gaps)
        return runner
    raise unavailable("; ".join(faults))


def unavailable(why: str) -> TackroomError:
    hint = (
        "install bubblewrap or use Linux 5.13 or later with Landlock; or run unconfined, by "
        "approving one call with sandbox_permissions danger-full-access, or with "
        "`--set permissions.config.preset=danger-full-access`"
    )
    message = f"the command did not run, because no sandbox works here ({why})"
    return TackroomError("SANDBOX_UNAVAILABLE", message, hint)
