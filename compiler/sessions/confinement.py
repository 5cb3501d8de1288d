"""Which ways to confine a process this machine has, found without a sandbox plugin's own code."""

import ctypes
import os
import shutil
import subprocess
import sys
from collections.abc import Callable

_SYSTEM_PATH = "/usr/bin:/bin:/usr/local/bin:/run/current-system/sw/bin"
_LANDLOCK_CREATE_RULESET, _ASK_VERSION, _FIRST_WITH_TCP = 444, 1, 4


def obstacles(*, closes_network: bool) -> dict[str, str | None]:
    """Each runner of this platform, best first, with what keeps it from working, if anything."""
    probes: dict[str, Callable[[bool], str | None]] = {}
    if sys.platform == "linux":
        probes = {"bubblewrap": _bubblewrap, "landlock": _landlock}
    elif sys.platform == "darwin":
        probes = {"seatbelt": _seatbelt}
    return {name: probe(closes_network) for name, probe in probes.items()}


def _bubblewrap(closes_network: bool) -> str | None:
    flags = ["--unshare-pid", "--ro-bind", "/", "/", "--proc", "/proc"]
    return _trial("bwrap", [*flags, "--unshare-net"] if closes_network else flags)


def _seatbelt(closes_network: bool) -> str | None:
    return _trial("sandbox-exec", ["-p", "(version 1)(allow default)"])


def _landlock(closes_network: bool) -> str | None:
    libc = ctypes.CDLL(None, use_errno=True)
    version = libc.syscall(*map(ctypes.c_long, (_LANDLOCK_CREATE_RULESET, 0, 0, _ASK_VERSION)))
    if version < 0:
        return f"this kernel does not offer it ({os.strerror(ctypes.get_errno())})"
    if closes_network and version < _FIRST_WITH_TCP:
        return "it can close the network only from Linux 6.7"
    return None


def _trial(name: str, flags: list[str]) -> str | None:
    if not (program := shutil.which(name, path=_SYSTEM_PATH)):
        return f"{name} is not installed"
    command = [program, *flags, "/bin/sh", "-c", ":"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
    return (done.stderr.strip() or f"{name} failed") if done.returncode else None
