"""Runs the command on Windows' build of Python, under Wine. `make test-wine` sets that up."""

import os
import subprocess
from pathlib import Path

import pytest

from support import Project

PYTHON = os.environ.get("TACKROOM_WINDOWS_PYTHON")


def on_windows(path):
    """Wine shows the whole file system as the drive Z."""
    return "Z:" + str(path).replace("/", "\\")


class WindowsProject(Project):
    _command = ("wine", str(PYTHON), "-P", "-m", "tackroom")

    def cli(self, *arguments, **options):
        spelled = [on_windows(each) if isinstance(each, Path) else each for each in arguments]
        return super().cli(*spelled, **options)

    def start(self, *arguments):
        return subprocess.Popen(
            [*self._command, "run", "-p", on_windows(self.root), *arguments],
            cwd=self.workspace,
            env=os.environ | self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )


@pytest.fixture(scope="session")
def wine():
    """The variables of a Wine that has a folder and a server of its own."""
    if not PYTHON:
        pytest.skip("run `make test-wine`")
    prefix = Path(PYTHON).with_name("wine")
    prefix.mkdir(exist_ok=True)
    # Without the overrides, a new prefix offers to download two programs, and adds menu entries.
    overrides = "mscoree,mshtml,winemenubuilder.exe="
    variables = {"WINEPREFIX": str(prefix), "WINEDEBUG": "-all", "WINEDLLOVERRIDES": overrides}
    # Wine's own processes would otherwise start with each command, and hold its pipes open.
    quiet = {
        "env": os.environ | variables,
        "stdout": subprocess.DEVNULL,
        "stderr": subprocess.STDOUT,
    }
    subprocess.run(["wineserver", "--persistent=600"], **quiet)
    subprocess.run(["wine", "wineboot"], check=True, **quiet)
    yield variables
    subprocess.run(["wineserver", "--kill"], **quiet)


@pytest.fixture
def project(wine, tmp_path):
    made = WindowsProject(tmp_path / "Zoë's files")
    made.env |= wine | {"TACKROOM_HOME": on_windows(made.home)}
    return made


@pytest.fixture
def on_linux(project):
    """The same profile, home and workspace, for this system's own command."""
    return Project(project.root.parent)
