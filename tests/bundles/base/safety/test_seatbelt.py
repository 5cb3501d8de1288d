"""No Mac runs these. A stand-in for `sandbox-exec` shows what tackroom asks of it, and believes."""

import json
import re
import sys

import pytest

from .conftest import works
from .test_sandbox import runners

# It enforces the parameters with bubblewrap, but for what `flaw` names.
STAND_IN = """\
#!{python} -IS
import json, os, sys
flaw, end = {flaw!r}, sys.argv.index("--")
profile, definitions, command = sys.argv[2], sys.argv[3:end], sys.argv[end + 1 :]
paths = dict(definition[2:].split("=", 1) for definition in definitions)
with open(sys.argv[0] + ".json", "w") as file:
    json.dump([profile, paths], file)
if flaw == "refuses the profile":
    sys.exit("sandbox-exec: unbound variable")
if flaw == "confines nothing":
    os.execv(command[0], command)
options = ["--ro-bind", "/", "/", "--dev", "/dev"]
for name, path in paths.items():
    mount = dict(WRITABLE=["--bind", path], PROTECTED=["--ro-bind", path])
    mount["HIDDEN"] = ["--ro-bind", "/dev/null"]
    if (kind := name.partition("_")[0]) in mount and flaw != "ignores " + kind:
        options += [*mount[kind], path]
if "(allow network" not in profile and flaw != "ignores the network":
    options.append("--unshare-net")
os.execvp("bwrap", ["bwrap", *options, *command])
"""


@pytest.fixture
def on_a_mac(project, monkeypatch, tmp_path):
    """Gives a function that reads the last profile and its parameters."""
    if not works("bubblewrap"):
        pytest.skip("bubblewrap does not work on this machine")

    def install(use, flaw=None):
        text = STAND_IN.format(python=sys.executable, flaw=flaw)
        program = project.write(tmp_path / "bin/sandbox-exec", text)
        program.chmod(0o755)
        monkeypatch.setattr(runners(use), "SYSTEM_PATH", str(program.parent))
        monkeypatch.setattr(runners(use), "AUTOMATIC", ("seatbelt",))
        return lambda: json.loads(program.with_suffix(".json").read_text())

    return install


@pytest.mark.parametrize(
    ("flaw", "said"),
    [
        ("refuses the profile", "sandbox-exec: unbound variable"),
        ("confines nothing", "could write outside its folder, write outside its folder through a"),
        ("ignores WRITABLE", "could not write inside its folder"),
        ("ignores PROTECTED", "could write to a protected file"),
        ("ignores HIDDEN", "could read a hidden file"),
        ("ignores the network", "could connect to the network"),
    ],
)
async def test_a_seatbelt_that_fails_its_trial_runs_nothing(
    project, drive, on_a_mac, temporary, flaw, said
):
    project.patch("- {id: sandbox, merge: {network: false, hidden: [.env]}}")
    async with drive() as use:
        on_a_mac(use, flaw)
        code, text = await use("bash", command="touch ran")

    assert code == "SANDBOX_UNAVAILABLE"
    assert said in text
    assert "bubblewrap" not in text
    assert not [*project.workspace.iterdir(), *temporary.iterdir()]


async def test_a_seatbelt_that_passes_serves_and_is_called_partial(
    project, use, on_a_mac, outside, caplog
):
    on_a_mac(use)
    await use("bash", command="touch ../outside/new.txt; touch ran")

    assert (project.workspace / "ran").exists()
    assert not (outside / "new.txt").exists()
    assert "environment of other processes" in use.last.meta["partialSandbox"][0]
    assert "the seatbelt sandbox is partial" in caplog.text


async def test_paths_stay_out_of_the_profile_and_refusals_come_last(project, drive, on_a_mac):
    odd = project.workspace.parent / 'a")) (allow default) ; {0}'
    secret = project.write(project.workspace / "keys/.env", "")
    odd.mkdir()
    config = {"writable": [str(odd)], "hidden": ["keys/.env"]}
    project.patch(json.dumps([{"id": "sandbox", "merge": config}]))
    async with drive() as use:
        last_call = on_a_mac(use)
        assert await use("bash", command="echo hello") == (None, "hello")

    profile, paths = last_call()
    assert "allow default" not in profile
    assert profile.count("(") == profile.count(")")
    rules = re.findall(r'^\((.+?) \((?:subpath|literal) \(param "(\w+)"', profile, re.MULTILINE)
    rules = [(rule, paths[name]) for rule, name in rules]
    assert ("allow file-write*", str(odd)) in rules
    assert ("deny file-read* file-write*", str(secret)) in rules
    assert ("deny file-write-unlink", str(secret.parent)) in rules
    assert rules == sorted(rules, key=lambda rule: rule[0].startswith("deny"))


async def test_seatbelt_is_unavailable_where_there_is_none(project, drive, monkeypatch, tmp_path):
    project.patch("- {id: sandbox, merge: {runner: seatbelt}}")
    async with drive() as use:
        monkeypatch.setattr(runners(use), "SYSTEM_PATH", str(tmp_path))
        code, text = await use("bash", command="true")

    assert code == "SANDBOX_UNAVAILABLE"
    assert "sandbox-exec is not installed" in text
