"""Only a command whose purpose is to run a profile runs or imports any of its files."""

import json
import shutil
import subprocess
import sys

import click
import pytest
import tiny_registry
from keys import make_key

from support import Project
from tackroom.compiler.cli import tackroom

# And `lock --probe` and `doctor --live`.
RUN_A_PROFILE = {"run", "test", "eval", "bisect", "login", "logout"}
TAKE_NO_PROFILE = {"mock-llm"}  # It serves until it is stopped.
# Every other command, in an order in which each has something to work on.
LOOKING = [
    "lock",
    "lock --check",
    "check",
    "sync",
    "doctor",
    "dump",
    "why store",
    "audit",
    "audit --format html",
    "graph",
    "plugins",
    "schema",
    "schema --write",
    "pin v1",
    "diff v1",
    "diff shipped:headless",
    "history",
    "ls -p .",
    "build -o built.tar.zst",
    "build --format wheel",
    "sign built.tar.zst --key ../key",
    "verify built.tar.zst",
    "push built.tar.zst oci://REGISTRY/agent:1",
    "pull oci://REGISTRY/agent:1 -o ../pulled.tar.zst",
    "audit -p oci://REGISTRY/agent:1",
    "bundle push . oci://REGISTRY/profile",
    "audit -p built.tar.zst",
    "check -p built.tar.zst",
    "audit -p tackroom.lock",
    "outdated",
    "bundle list",
    "bundle new bundles/more",
    "bundle remove more",
    "bundle add ./bundles/more",
    "bundle update more",
    "rollback v1 --with-bundles",
    "gc",
    "init inner",
    "completion bash",
    "diff session:last",
    "diff 0123abcd",
    "session list",
    "session show last",
    "session export last",
    "session request last",
    "session verify --all",
    "session fork last",
    "session replay last",
    "session repair last",
    "session copy --all --to-set store.config.root=elsewhere",
    "session delete last",
]
# One process runs them all, with its module path as the installed command has it.
DRIVER = """
import json, sys
from tackroom.compiler.cli import main

statuses = {}
for line in sys.argv[3:]:
    try:
        main(line.replace("REGISTRY", sys.argv[2]).split())
    except SystemExit as end:
        statuses[line] = end.code or 0
open(sys.argv[1], "w").write(json.dumps(statuses))
"""


def commands_of(group, prefix=""):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands_of(command, f"{prefix}{name} ")
        else:
            yield prefix + name


def test_every_command_is_tried_or_is_known_to_run_a_profile():
    untried = {
        name
        for name in commands_of(tackroom)
        if not any(f"{line} ".startswith(f"{name} ") for line in LOOKING)
    }

    assert untried == RUN_A_PROFILE | TAKE_NO_PROFILE


@pytest.fixture
def marker(tmp_path):
    return tmp_path / "it-ran"


def python_that_marks(marker):
    return f"open({str(marker)!r}, 'w').close()\n"


def look(project, tmp_path):
    """Run every command that only looks, and give each one's exit status."""
    statuses = tmp_path / "statuses.json"
    command = [sys.executable, "-P", "-c", DRIVER, statuses]
    make_key(tmp_path, "key")
    with tiny_registry.running() as registry:
        command += [registry.host, *LOOKING]
        done = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
    assert statuses.exists(), done.stderr
    return json.loads(statuses.read_text())


def plant_modules(project, marker):
    for name in ("yaml", "attrs", "zstandard", "sitecustomize", "conftest", "setup"):
        project.write(f"{name}.py", python_that_marks(marker))


def swap_the_store(project, marker):
    source = python_that_marks(marker)
    project.plugin("store", source, insert=False, provides={"store": {"version": "1.0.0"}})
    project.write("bundles/acme/__init__.py", source)
    project.patch("- {id: store, use: acme/store}")


def add_a_server(project, marker):
    project.profile("base", "headless", "mcp")
    config = {"command": sys.executable, "args": ["-c", python_that_marks(marker)]}
    project.patch(json.dumps([{"insert": [{"id": "s", "name": "mcp/stdio", "config": config}]}]))


@pytest.mark.parametrize("plant", [swap_the_store, add_a_server])
def test_looking_at_a_native_profile_runs_none_of_it(project, tmp_path, marker, plant):
    project.cli("run", "-p", "shipped:demo", "hello", cwd=project.workspace)
    plant(project, marker)
    plant_modules(project, marker)

    statuses = look(project, tmp_path)

    assert not marker.exists()
    failed = {line for line, status in statuses.items() if status}
    refused = "session" if plant is swap_the_store else "session replay"
    unmet = ("bundle update", "diff 0123abcd")  # Neither has anything to find.
    if plant is swap_the_store:
        unmet += ("diff session:",)
    assert failed == {line for line in LOOKING if line.startswith((refused, *unmet))}
    project.cli("test", status=None)
    assert marker.exists()


def test_looking_at_a_dsh_profile_runs_none_of_it(project, tmp_path, marker):
    (project.root / "profile.yml").unlink()
    package = {"name": "p", "dsh": {"profile": {"bundles": []}}, "scripts": {"prepare": "./dsh"}}
    project.write("package.json", json.dumps(package))
    project.write("cordis.patch.yml", "- insert: [{id: store, name: ./plugin.js}]")
    project.write("node_modules/@deepseek-ai/dsh/package.json", '{"version": "0.1.0-rc.8"}')
    for name in ("dsh", "node", "node_modules/.bin/dsh", "node_modules/@deepseek-ai/dsh/dsh"):
        project.write(name, f"#!/bin/sh\n: > '{marker}'\n").chmod(0o755)
    plant_modules(project, marker)

    statuses = look(project, tmp_path)

    assert not marker.exists()
    assert [statuses[line] for line in ("dump", "why store", "lock", "session list")] == [0] * 4


def test_session_commands_say_how_to_ask_for_the_folders_own_code(project, marker, tmp_path):
    swap_the_store(project, marker)
    project.cli("lock")
    alone = Project(tmp_path / "alone")
    (alone.root / "profile.yml").unlink()
    shutil.copy(project.root / "tackroom.lock", alone.root)
    shutil.copytree(project.root / "bundles", alone.root / "bundles")

    for place in (project, alone):
        assert "add `-p .`" in place.cli("session", "list", status=1).stderr
    assert not marker.exists()
    project.cli("session", "list", "-p", ".", status=None)
    assert marker.exists()


@pytest.mark.parametrize("command", [["list"], ["replay", "last"]])
def test_a_folder_does_not_choose_the_server_that_keeps_sessions(project, tmp_path, command):
    pytest.importorskip("psycopg")
    no_server = f"host={tmp_path}"  # A folder without a socket.
    project.profile("base", "headless", "postgres")
    project.patch(f"- {{id: store, merge: {{dsn: '{no_server}'}}}}")

    assert "add `-p .`" in project.cli("session", *command, status=1).stderr

    project.patch("")
    project.env["TACKROOM_POSTGRES_DSN"] = no_server
    impatient = ("--set", "store.config.reconnect_seconds=0")
    assert "STORE_FAILED" in project.cli("session", *command, *impatient, status=1).stderr
