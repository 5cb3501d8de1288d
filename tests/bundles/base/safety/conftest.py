import functools
import subprocess

import pytest

from tackroom.bundles.base.safety.process import RunnerError
from tackroom.bundles.base.safety.runners import landlock_abi

from ..tools.conftest import drive, use  # noqa: F401


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    """A temporary folder of the test's own, so that the rest of `tmp_path` is out of bounds."""
    (folder := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


@pytest.fixture
def outside(tmp_path):
    (folder := tmp_path / "outside").mkdir()
    (folder / "kept.txt").write_text("kept")
    return folder


@functools.cache
def works(runner):
    try:
        if runner == "landlock":
            return landlock_abi() >= 3
        trial = "bwrap --unshare-pid --ro-bind / / --proc /proc true"
        return subprocess.run(trial.split(), capture_output=True).returncode == 0
    except (OSError, RunnerError):
        return False


@pytest.fixture
def choose_runner(project):
    def choose(name):
        if not works(name):
            pytest.skip(f"{name} does not work on this machine")
        project.patch(f"- {{id: sandbox, merge: {{runner: {name}}}}}")
        return name

    return choose


@pytest.fixture(params=["bubblewrap", "landlock"])
def runner(request, choose_runner):
    return choose_runner(request.param)
