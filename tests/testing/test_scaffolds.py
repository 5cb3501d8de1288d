"""`bundle new --kind`, as a new user would run it."""

import contextlib
import re
import sqlite3
import subprocess
import sys

import pytest

from support import REPOSITORY
from tackroom.compiler.authoring.scaffold import BUNDLE_KINDS
from tackroom.compiler.testing import MockServer, ScratchProject


@pytest.fixture
def scaffolded(tmp_path):
    project = ScratchProject(tmp_path)
    (project.root / "profile.yml").unlink()
    project.cli("init", ".")
    return project


def run_pytest(project, *arguments):
    command = [sys.executable, "-m", "pytest", "-q", "-W", "error", *arguments]
    return subprocess.run(command, cwd=project.root, capture_output=True, text=True).stdout


def test_each_kind_compiles_cleanly_runs_and_passes_its_own_tests(scaffolded):
    for kind in BUNDLE_KINDS:
        scaffolded.cli("bundle", "new", f"bundles/my-{kind}", "--kind", kind)

    assert not scaffolded.compile().diagnostics
    assert re.fullmatch(r"\d+ passed in .*", run_pytest(scaffolded).splitlines()[-1])
    scaffolded.cli("lock")
    with MockServer([{"text": "Hello."}]) as server:
        scaffolded.env |= {"DEEPSEEK_BASE_URL": server.base_url, "DEEPSEEK_API_KEY": "test-key"}
        assert scaffolded.cli("run", "--locked", "Hi.").stdout == "Hello.\n"
    scaffolded.cli("session", "verify", "-p", ".", "last")
    assert (scaffolded.home / "my-store-sessions/sessions.db").is_file()


def test_the_scaffolded_tests_fail_once_their_plugins_do_nothing(scaffolded):
    for kind in ("tool", "guard", "prompt"):
        scaffolded.cli("bundle", "new", f"bundles/my-{kind}", "--kind", kind)
        source = scaffolded.root / f"bundles/my-{kind}/{kind}.py"
        source.write_text(source.read_text().replace("    scope.get(", "    # scope.get("))

    assert run_pytest(scaffolded).splitlines()[-1].startswith("3 failed in")


def test_the_guide_s_examples_pass(project):
    project.cli("bundle", "new", "acme")
    project.cli("bundle", "new", "vault", "--kind", "store")
    guide = (REPOSITORY / "docs/guide/testing-plugins.md").read_text()
    examples = re.findall(r"```python\n# (\S+)\n(.*?)```", guide, re.DOTALL)
    files = [project.write(name, text) for name, text in examples]

    # One check from each suite, which other tests run whole.
    said = run_pytest(project, *files, "-k", "short_words or first_manifest or text_arrives")

    assert said.splitlines()[-1].startswith("3 passed"), said


@pytest.mark.parametrize("name", ["2024", "true", "my tools"])
def test_an_odd_folder_name_makes_a_bundle_that_compiles(project, name):
    project.cli("bundle", "new", f"bundles/{name}", "--kind", "store")
    assert not project.compile().diagnostics


def test_the_scaffolded_store_reports_damage_and_salvages_what_precedes_it(project):
    project.cli("bundle", "new", "bundles/acme", "--kind", "store")
    project.ask("Hi.", replies=[{"text": "Hello."}])
    damaged = project.json("session", "list", "-p", ".")[0]["id"]
    with contextlib.closing(sqlite3.connect(project.home / "acme-sessions/sessions.db")) as file:
        file.executescript("UPDATE lines SET json = '{' WHERE position = 3")

    export = ("session", "export", "-p", ".")
    assert "SESSION_CORRUPT" in project.cli(*export, damaged, status=1).stderr
    repaired = project.json("session", "repair", "-p", ".", damaged)["id"]
    assert '"seq": 2' in project.cli(*export, repaired).stdout
