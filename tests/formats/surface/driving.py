"""Runs the command, and reads the keys of what it prints."""

import contextlib
import io
import json
import subprocess
import sys
from pathlib import Path

from tackroom.compiler.cli import main

TACKROOM = Path(sys.executable).with_name("tackroom")
# What these keys hold is a profile's or a plugin's own data, and no part of a report's shape.
DATA_KEYS = {
    *("config", "value", "before", "after", "previous", "parameters", "arguments"),
    *("bindings", "fields", "provides", "requires", "reference_schemas", "meta"),
    *("recorded", "replayed", "body"),
}
TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number"}


def tackroom(line):
    """What a command prints, whatever its exit status. It runs in this process, to be quick."""
    printed = io.StringIO()
    with (
        contextlib.redirect_stdout(printed),
        contextlib.redirect_stderr(io.StringIO()),
        contextlib.suppress(SystemExit),
    ):
        main(line.split())
    return printed.getvalue()


def report(line):
    return json.loads(tackroom(f"{line} --json"))


@contextlib.contextmanager
def serving(line):
    """Start a command that serves until it is stopped, and give the address that it prints."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen([TACKROOM, *line.split()], **pipes) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text if isinstance(text, str) else json.dumps(text))


def keys(value, path=""):
    """The path of each key in a JSON value, and its type unless it is null."""
    if isinstance(value, list):
        for item in value:
            yield from keys(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            if key not in DATA_KEYS and item is not None:
                yield f"{path}.{key}: {TYPES.get(type(item), 'number')}"
                yield from keys(item, f"{path}.{key}")
