"""The test project, and `python -m tackroom`, through which it runs the command."""

import subprocess
import sys

import pytest

from tackroom.compiler.testing import ScratchProject
from tackroom.runtime import TackroomError


def test_a_command_and_a_turn_share_the_profile_and_the_home(tmp_path):
    project = ScratchProject(tmp_path / "scratch")
    project.patch("- {id: store, use: base/sqlite-store}")

    project.ask("What day is it?", replies=[{"text": "Friday."}])

    assert "Friday." in project.cli("session", "show", "last").stdout
    assert (project.home / "sessions/sessions.db").is_file()


def test_a_mistake_in_the_profile_fails_the_test_with_its_diagnostic(tmp_path):
    project = ScratchProject(tmp_path)
    project.patch("- {id: modle, disabled: true}")

    with pytest.raises(TackroomError, match="modle"):
        project.ask("Hi.", replies=[])
    with pytest.raises(AssertionError, match="did you mean 'model'"):
        project.cli("check")
    project.cli("check", status=1)


def test_python_m_tackroom_imports_nothing_from_the_folder_that_it_looks_at(project):
    for module in ("click", "yaml"):
        project.write(f"{module}.py", "raise SystemExit('the checkout ran')")

    command = [sys.executable, "-m", "tackroom", "check"]
    done = subprocess.run(command, cwd=project.root, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert "Checked acme-agent" in done.stderr


def test_the_package_is_cheap_to_import_and_no_name_in_it_needs_pytest():
    script = """
import sys
sys.modules["pytest"] = None
import tackroom.compiler.testing
assert not {"asyncio", "yaml", "http.server"} & set(sys.modules)
from tackroom.compiler.testing import *
"""
    subprocess.run([sys.executable, "-c", script], check=True)
