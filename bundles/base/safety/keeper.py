"""The program that stands between tackroom and each command, and leaves nothing running.

It is handed a socket and a plan. It starts the command, under Landlock if the plan says so, and
reports on the socket in lines: `started` or `failed WHO WHY`, and at last `ended STATUS`. When the
command exits, or the socket is shut or its other end dies, it ends every descendant.

It imports only the standard library, and little of that, as every command waits for it.
"""

import ctypes
import os
import select
import signal
import struct
import sys
import time

GRACE_SECONDS = 3.0
# After a command exits, the `tee` in `command > >(tee log)` still has its last lines to write.
LINGER_SECONDS = 0.2

PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS = 1, 36, 38
CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
WRITE_FILE, READ_FILE, REFER, TRUNCATE, RESOLVE_UNIX = 1 << 1, 1 << 2, 1 << 13, 1 << 14, 1 << 16
TCP, UDP = 0b11, 0b1100
REMOVE_AND_MAKE = 0b1_1111_1111 << 4
MAKE_DEVICES = 1 << 6 | 1 << 11
SCOPE_ABSTRACT_UNIX, SCOPE_SIGNAL = 1 << 0, 1 << 1
# CHOWN, DAC_OVERRIDE and FOWNER, which root needs in a workspace that another user owns.
KEPT_CAPABILITIES = 0b1011

# The arguments of `landlock`.
Rules = tuple[list[bytes], list[bytes] | None, bool, bool]

libc = ctypes.CDLL(None, use_errno=True)


def invoke(function: str, *arguments: int | bytes | ctypes.Array[ctypes.c_char]) -> int:
    passed = [ctypes.c_long(value) if isinstance(value, int) else value for value in arguments]
    if (result := int(getattr(libc, function)(*passed))) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def landlock(
    writable: list[bytes], readable: list[bytes] | None, close_ip: bool, close_unix: bool
) -> None:
    """Bind this process by as much of `process.LandlockRules` as the kernel knows."""
    abi = invoke("syscall", CREATE_RULESET, 0, 0, 1)

    def since(version: int, rights: int) -> int:
        return rights if abi >= version else 0

    writing = WRITE_FILE | REMOVE_AND_MAKE | since(2, REFER) | since(3, TRUNCATE)
    handled, network, scopes = writing, 0, since(6, SCOPE_SIGNAL)
    if readable is not None:
        handled |= READ_FILE
    if close_ip:
        network = TCP | since(10, UDP)
    if close_unix:  # Sockets that the command itself listens on stay within its reach.
        handled |= since(9, RESOLVE_UNIX)
        scopes |= since(6, SCOPE_ABSTRACT_UNIX)
    attributes = struct.pack("QQQ", handled, network, scopes)
    ruleset = invoke("syscall", CREATE_RULESET, attributes, len(attributes), 0)

    def allow(path: bytes, rights: int) -> None:
        descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        invoke("syscall", ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, descriptor), 0)
        os.close(descriptor)

    for root in [os.fsencode(os.devnull), *writable]:
        allow(root, writing & (~MAKE_DEVICES if os.path.isdir(root) else WRITE_FILE | TRUNCATE))
    for path in readable or ():
        try:
            allow(path, READ_FILE)
        except FileNotFoundError:
            continue  # It has gone since it was listed.
    invoke("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    invoke("syscall", RESTRICT_SELF, ruleset, 0)

    # Landlock hides other processes' /proc entries, but not from all of root's capabilities.
    header = ctypes.create_string_buffer(struct.pack("Ii", 0x20080522, 0))
    held = ctypes.create_string_buffer(24)
    invoke("capget", header, held)
    kept = [word & KEPT_CAPABILITIES for word in struct.unpack_from("3I", held.raw)]
    invoke("capset", header, struct.pack("6I", *kept, 0, 0, 0))


def start(
    argv: list[str], cwd: bytes, env: dict[str, str], rules: Rules | None
) -> tuple[int, bytes]:
    """Fork and run the command. Returns its pid and the first line to report."""
    reader, writer = os.pipe()
    if child := os.fork():
        os.close(writer)
        with open(reader, "rb") as report:
            return child, report.read() or b"started"
    blamed = "runner"
    try:
        os.setsid()
        for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT):
            signal.signal(number, signal.SIG_DFL)
        if sys.platform == "linux":
            invoke("prctl", PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
        if rules is not None:
            landlock(*rules)
        blamed = "command"
        os.chdir(cwd)
        os.execvpe(argv[0], argv, env)
    except (OSError, ValueError) as error:
        os.write(writer, f"failed {blamed} {getattr(error, 'strerror', error)}".encode())
    finally:
        os._exit(127)


def descendants() -> list[int]:
    """Every process below this one. On Linux, orphans are adopted and so stay below it."""
    children: dict[int, list[int]] = {}
    for name in os.listdir("/proc") if sys.platform == "linux" else ():
        if name.isdigit():
            try:
                with open(f"/proc/{name}/stat", "rb") as file:
                    parent = int(file.read().rpartition(b")")[2].split()[1])
            except (OSError, IndexError):
                continue
            children.setdefault(parent, []).append(int(name))
    found = [os.getpid()]
    for pid in found:
        found += children.pop(pid, ())
    return found[1:]


def send(child: int, number: int) -> bool:
    """Signal all that the command has started, and say whether anything took the signal."""
    reached = False
    for target in descendants() or [-child]:
        try:
            os.kill(target, number)
            reached = True
        except OSError:
            pass
    return reached


def reap(statuses: dict[int, int], child: int) -> bool:
    """Collect what has exited, and say whether anything is left."""
    try:
        while (exited := os.waitpid(-1, os.WNOHANG))[0]:
            if exited[0] == child:
                statuses[child] = os.waitstatus_to_exitcode(exited[1])
    except ChildProcessError:
        return sys.platform != "linux" and send(child, 0)
    return True


def report(channel: int, line: bytes) -> None:
    try:
        os.write(channel, line + b"\n")
    except OSError:
        return  # tackroom is gone, which the next read of the socket shows.


def keep(
    channel: int,
    argv: list[str],
    cwd: bytes,
    env: dict[str, str],
    rules: Rules | None,
    passed: list[int],
) -> None:
    os.set_inheritable(channel, False)
    if sys.platform == "linux":
        invoke("prctl", PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    woken, waker = os.pipe()
    os.set_blocking(waker, False)
    signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda *_: None)

    child, outcome = start(argv, cwd, env, rules)
    for descriptor in (0, 1, 2, *passed):
        os.close(descriptor)
    report(channel, outcome)

    statuses: dict[int, int] = {}
    events = select.poll()
    events.register(channel, select.POLLIN)
    events.register(woken, select.POLLIN)
    while reap(statuses, child) and not statuses:
        if channel in dict(events.poll()) or set(os.read(woken, 4096)) != {signal.SIGCHLD}:
            break

    def outlasts(seconds: float, number: int | None = None) -> bool:
        """Wait for everything to end, sending a signal meanwhile. Say whether anything is left."""
        deadline = time.monotonic() + seconds
        while (left := reap(statuses, child)) and time.monotonic() < deadline:
            if number:
                send(child, number)
            time.sleep(0.005)
        return left

    abandoned = sys.platform == "linux" and dict(events.poll(0)).get(channel, 0) & select.POLLHUP
    if outlasts(LINGER_SECONDS if statuses else 0):
        send(child, signal.SIGTERM)
    if outlasts(LINGER_SECONDS if abandoned else GRACE_SECONDS):
        outlasts(GRACE_SECONDS, signal.SIGKILL)  # What survives this is not ours to end.
    report(channel, b"ended %d" % statuses.get(child, -signal.SIGKILL))
    os._exit(0)
