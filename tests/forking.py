"""Runs the `tackroom` command in a fork of a process that has imported it already.

Most of a short command's time is imports. Each run is still a process of its own, with its own
folder, variables and streams. With `NO_FORKS=1`, the installed command is started each time.
"""

import atexit
import contextlib
import functools
import gc
import importlib
import json
import os
import pkgutil
import signal
import socket
import subprocess
import sys
import tempfile

LIBRARIES = ("cattrs", "filelock", "httpx", "httpx_sse", "jsonschema", "zstandard")
# Python reads these as it starts, so a fork cannot take other values.
READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ", "TMPDIR")
FIRST_VARIABLES = dict(os.environ)


def can_run(env):
    def fixed(variables):
        return {name: text for name, text in variables.items() if name.startswith(READ_AT_START)}

    return not env.get("NO_FORKS") and fixed(env) == fixed(FIRST_VARIABLES)


def run(command, cwd, env, input):
    """Like `subprocess.run`, with text and captured output."""
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(tempfile.TemporaryFile("w+")) for _ in range(4)]
        request, *streams = files
        json.dump([command, str(cwd), env], request)
        streams[0].write(input)
        for file in files:
            file.seek(0)
        ours, theirs = map(stack.enter_context, socket.socketpair())
        socket.send_fds(parent(), [b"!"], [each.fileno() for each in (theirs, *files)])
        theirs.close()
        answers = stack.enter_context(ours.makefile())
        child = int(answers.readline())
        try:
            status = int(answers.readline())
        except BaseException:  # The test has timed out.
            os.kill(child, signal.SIGKILL)
            raise
        for file in streams:
            file.seek(0)
        return subprocess.CompletedProcess(command, status, streams[1].read(), streams[2].read())


@functools.cache
def parent():
    """The socket to the process that forks. That one ends when this one does."""
    ours, theirs = socket.socketpair()
    with theirs:
        command = [sys.executable, "-P", __file__, str(theirs.fileno())]
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        process = subprocess.Popen(
            command, env=FIRST_VARIABLES, pass_fds=[theirs.fileno()], **quiet
        )
    atexit.register(process.wait)
    atexit.register(ours.close)
    return ours


def import_everything():
    for package in map(importlib.import_module, ("tackroom.compiler", "tackroom.runtime")):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            with contextlib.suppress(ImportError):  # It may need an extra.
                importlib.import_module(module.name)
    for name in LIBRARIES:
        importlib.import_module(name)
    gc.freeze()


def serve(requests):
    """Returns only in a fork, with what that is to run."""
    while descriptors := socket.recv_fds(requests, 1, 5)[1]:
        answers, request, *streams = descriptors
        if not (child := os.fork()):
            requests.close()
            os.close(answers)
            for number, stream in enumerate(streams):
                os.dup2(stream, number)
                os.close(stream)
            with open(request) as file:
                return json.load(file)
        with contextlib.suppress(OSError):
            os.write(answers, b"%d\n" % child)
            os.write(answers, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        for descriptor in descriptors:
            os.close(descriptor)
    sys.exit()


if __name__ == "__main__":
    import_everything()
    sys.argv, folder, variables = serve(socket.socket(fileno=int(sys.argv[1])))
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    importlib.import_module("tackroom.compiler.cli").main()
