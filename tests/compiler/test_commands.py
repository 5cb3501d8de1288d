"""What the command prints."""

import os
import pty
import shutil
import subprocess
import sys

import click
import pytest

from support import REPOSITORY, TACKROOM
from tackroom.compiler.cli import tackroom


@pytest.fixture
def example(project):
    shutil.copytree(REPOSITORY / "examples/four-layers", project.root.parent, dirs_exist_ok=True)
    return project


def test_why_gives_layer_file_and_line_for_a_field_that_all_four_layers_changed(example):
    found = example.json(
        "why", "tickets", "config.limit", "--patch", "../cli.yml", "--set", "tickets.config.limit=1"
    )
    assert found["value"] == 1
    assert found["introduced_by"] == {
        "layer": "bundle:acme",
        "file": "bundles/acme/patch.yml",
        "line": 2,
    }
    assert [
        (h["layer"], os.path.basename(h["file"]), h["line"], h["op"], h["value"])
        for h in found["history"]
    ] == [
        ("bundle:acme", "patch.yml", 2, "insert", 10),
        ("profile", "patch.yml", 1, "merge", 5),
        ("home", "patch.yml", 1, "merge", 3),
        ("cli:1", "cli.yml", 1, "merge", 2),
        ("cli:2", "--set", 1, "set", 1),
    ]


def test_why_traces_a_default_and_answers_from_a_lock_alone(example):
    [default] = example.json("why", "loop", "max_steps")["history"]
    assert (default["op"], default["value"], default["file"][-10:]) == (
        "default",
        500,
        "bundle.yml",
    )
    example.cli("lock")
    history = example.json("why", "-p", "tackroom.lock", "tickets.config.limit")["history"]
    assert [(h["layer"], h["line"], h["value"]) for h in history] == [
        ("bundle:acme", None, 10),
        ("profile", None, 5),
        ("home", None, 3),
    ]


def test_why_says_what_serves_a_row_and_who_needs_it(project):
    found = project.json("why", "sessions")
    assert found["bindings"] == {"store": ["store"]}
    assert {"row": "loop", "service": "sessions"} in found["needed_by"]
    assert "did you mean 'model'?" in project.cli("why", "modle", status=1).stderr


def test_dump_is_a_list_of_rows_that_reads_back_as_the_same_rows(example):
    rows = example.json("dump", "--no-home")
    assert {"id": "tickets", "name": "acme/tickets", "config": {"limit": 5}} in rows
    assert {"id": "tickets", "name": "acme/tickets", "config": {"limit": 10}} in example.json(
        "dump", "--bundles-only"
    )

    text = example.cli("dump", "--no-home").stdout
    assert "# profile patch.yml:1\n" in text
    removals = "".join(f"- {{id: {row['id']}, remove: true}}\n" for row in rows)
    inserts = "".join(f"  {line}\n" for line in text.splitlines())
    again = example.write("again.yml", f"{removals}- insert:\n{inserts}")
    assert example.json("dump", "--no-home", "--patch", again) == rows


def test_a_diagnostic_shows_the_source_line_with_control_characters_escaped(project):
    project.patch('- {id: model, merge: {"\\e[2Jmodl": x}}')
    assert project.cli("check", status=1).stderr.splitlines()[:4] == [
        "error[INVALID_CONFIG]: row 'model': the config has no key '\\x1b[2Jmodl'",
        "  --> patch.yml:1:23 (profile)",
        '   1 | - {id: model, merge: {"\\e[2Jmodl": x}}',
        "     |                       ^^^^^^^^^^^",
    ]


def test_output_is_coloured_on_a_terminal_and_plain_in_a_pipe(project):
    ours, theirs = pty.openpty()
    subprocess.run([TACKROOM, "why", "model"], cwd=project.root, stdout=theirs, check=True)
    assert b"\x1b[" in os.read(ours, 4096)
    os.close(ours), os.close(theirs)
    assert "\x1b" not in project.cli("why", "model").stdout


def every_command(group, context):
    for name in group.list_commands(context):
        yield (command := group.get_command(context, name))
        if isinstance(command, click.Group):
            yield from every_command(command, context)


def test_every_help_has_an_example():
    commands = list(every_command(tackroom, click.Context(tackroom)))
    assert len(commands) > 30
    assert [c.name for c in commands if "tackroom " not in (c.epilog or "")] == []


def test_version_completion_and_usage_errors(project):
    assert project.cli("--version").stdout.startswith("tackroom 0.")
    assert "_TACKROOM_COMPLETE" in project.cli("completion", "bash").stdout
    assert "Did you mean 'lock'?" in project.cli("lokc", status=2).stderr
    assert "tackroom init" in project.cli("check", cwd=project.workspace, status=1).stderr
    assert "cannot read gone.yml" in project.cli("check", "--patch", "gone.yml", status=1).stderr
    project.env |= {
        "_TACKROOM_COMPLETE": "bash_complete",
        "COMP_WORDS": "tackroom why tool-g",
        "COMP_CWORD": "2",
    }
    assert project.cli().stdout.split() == ["plain,tool-glob", "plain,tool-grep"]


def test_a_profile_in_the_home_is_found_by_name_and_init_overwrites_nothing(project):
    folder = project.home / "profiles" / "mine"
    project.cli("init", folder, "--from", "demo")
    assert "scripted" in project.cli("run", "-p", "mine", "hi", cwd=project.workspace).stdout
    assert "nothing was written" in project.cli("init", folder, status=1).stderr


def test_why_imports_nothing_heavy(project):
    command = [sys.executable, "-X", "importtime", TACKROOM, "why", "model"]
    report = subprocess.run(command, cwd=project.root, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in report.stderr.splitlines()}
    assert "yaml" in imported
    assert not imported & {
        "jsonschema",
        "httpx",
        "asyncio",
        "attrs",
        "rich",
        "zstandard",
        "packaging",
    }
