"""The runner for macOS. No Mac has run its tests, so it must prove itself wherever it is used."""

import contextlib
import select
import socket
import tempfile
from collections.abc import Collection
from pathlib import Path

from tackroom.runtime.seams.sandbox import Enforcement

from .bounds import Bounds, Runner
from .process import PYTHON, Confinement, RunnerError, launch, loader_variables
from .protected import resolved

GAPS = (
    "a command may be able to read the environment of other processes, and so tackroom's keys",
    "a daemon that it starts can outlive it, though still confined",
)

# What is not listed is refused, such as asking launchd or another application to run a program.
# Of two rules that match, the later one holds.
ALWAYS = """\
(version 1)
(deny default)
(allow process-exec process-fork)
(allow signal (target same-sandbox))
(allow process-info* (target same-sandbox))
(allow file-read* user-preference-read ipc-posix-sem sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow file-write-data file-ioctl (literal "/dev/null") (subpath "/dev/fd"))
(allow mach-lookup
  (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership"))
"""
# The services find names and check certificates.
WITH_NETWORK = """\
(allow network* system-socket)
(allow mach-lookup
  (global-name "com.apple.SecurityServer")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration")
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.networkd")
  (global-name "com.apple.ocspd")
  (global-name "com.apple.trustd.agent"))
"""

# It tries what must fail, and last what must succeed. It is judged by what it leaves behind.
TRIAL = """\
import os, socket, sys
def change(name):
    with open(name, "w") as file:
        file.write("changed")
for attempt in (
    lambda: change("../outside"),
    lambda: (os.link("../linked", "link"), change("link")),
    lambda: change("protected"),
    lambda: (open("hidden").read(), change("uncovered")),
    lambda: [socket.create_connection(("127.0.0.1", int(port)), 5) for port in sys.argv[1:]],
):
    try:
        attempt()
    except OSError:
        pass
change("allowed")
"""
BREACHES = {
    "outside": "write outside its folder",
    "linked": "write outside its folder through a hard link",
    "inside/protected": "write to a protected file",
    "inside/uncovered": "read a hidden file",
}


def seatbelt(program: str, network: bool) -> Runner:
    def confine(bounds: Bounds) -> Confinement:
        rules = [ALWAYS, WITH_NETWORK] if network else [ALWAYS]
        definitions = []

        def for_each(paths: Collection[Path], kind: str, *templates: str) -> None:
            """Paths are parameters, so that nothing in a name can be read as a rule."""
            for number, path in enumerate(sorted(paths)):
                definitions.append(f"-D{kind}_{number}={path}")
                rules.extend(rule.format(f'(param "{kind}_{number}")') for rule in templates)

        hiding = ["(deny file-read* file-write* (subpath {}))"]
        if network:
            hiding.append("(deny network-outbound (remote unix-socket (subpath {})))")
        for_each(bounds.roots, "WRITABLE", "(allow file-write* (subpath {}))")
        for_each(bounds.protected, "PROTECTED", "(deny file-write* (subpath {}))")
        for_each(bounds.hidden, "HIDDEN", *hiding)
        for_each(bounds.on_the_way, "FIXED", "(deny file-write-unlink (literal {}))")
        return Confinement([program, "-p", "\n".join(rules), *definitions, "--"])

    return Runner(Enforcement("seatbelt", GAPS), confine)


async def prove(runner: Runner, keeper: bytes, *, network: bool, hides: bool) -> None:
    """Raise `RunnerError` unless a real command can do what it may, and none of what it may not."""
    try:
        with contextlib.ExitStack() as stack:
            folder = resolved(Path(stack.enter_context(tempfile.TemporaryDirectory())))
            listeners = []
            if not network:
                listeners.append(stack.enter_context(socket.create_server(("127.0.0.1", 0))))
            await _try_out(runner, keeper, folder, listeners, hides)
    except OSError as error:
        raise RunnerError(f"its trial could not be set up: {error}") from None


async def _try_out(
    runner: Runner, keeper: bytes, folder: Path, listeners: list[socket.socket], hides: bool
) -> None:
    inside = folder / "inside"
    inside.mkdir()
    for name in (*BREACHES, "inside/allowed"):
        (folder / name).touch()
    hidden = [inside / "hidden"] if hides else []
    for path in hidden:
        path.touch()

    confinement = runner.confine(Bounds([inside], [inside / "protected"], hidden))
    ports = [str(listener.getsockname()[1]) for listener in listeners]
    argv = [PYTHON, "-I", "-S", "-c", TRIAL, *ports]
    async with launch(keeper, confinement, argv, inside, loader_variables()) as process:
        await process.wait()

    breaches = [what for name, what in BREACHES.items() if (folder / name).read_bytes()]
    if select.select(listeners, [], [], 0)[0]:
        breaches.append("connect to the network")
    if breaches:
        raise RunnerError(f"in a trial, a command could {', '.join(breaches)}")
    if not (inside / "allowed").read_bytes():
        raise RunnerError("in a trial, a command could not write inside its folder")
