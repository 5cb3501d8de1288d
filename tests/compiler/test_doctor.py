"""`doctor`, without --live."""

import json
import shutil
import sys

import pytest

from support import REPOSITORY

SECRET = "Zq8v1LmP0wXr7TnB4sKd"


def faults(project, *flags, status):
    checks = project.json("doctor", *flags, status=status)["checks"]
    assert {check["name"] for check in checks} >= {"packages", "commands", "sandbox", "home"}
    found = [check for check in checks if check["status"] != "passed"]
    assert all(check["remedy"] for check in found)
    return [check for check in found if check["name"] != "sandbox"]


def test_it_misses_only_the_key_of_the_provider_that_is_used(project):
    [warning] = faults(project, status=0)
    assert warning["detail"].startswith("$DEEPSEEK_API_KEY is not set")
    project.cli("doctor", "--strict", status=1)

    project.env["DEEPSEEK_API_KEY"] = SECRET
    assert faults(project, status=0) == []
    assert not list(project.home.glob("envs"))


def test_it_names_every_fault_of_an_archive_at_once(project, tmp_path):
    keys = {"type": "object", "properties": {"size": {"type": "integer"}, "a": {}, "b": {}}}
    project.profile("base", "headless", "mcp")
    project.plugin("needy", "", dependencies=["no-such-package>=1"], config=keys)
    config = {"size": {"$env": "SIZE"}, "a": {"$env": "UNSET"}, "b": {"$file": "/no/such/secret"}}
    servers = [
        {"id": name, "name": "mcp/stdio", "config": {"command": command}}
        for name, command in (("gone", "no-such-server"), ("here", sys.executable))
    ]
    project.patch(json.dumps([{"id": "needy", "merge": config}, {"insert": servers}]))
    project.cli("lock")
    project.cli("build", "-o", archive := tmp_path / "agent.tar.zst")
    not_a_folder = project.write(tmp_path / "file", "")
    project.env |= {"SIZE": SECRET, "DEEPSEEK_API_KEY": "key", "TACKROOM_HOME": str(not_a_folder)}

    found = faults(project, "-p", archive, status=1)

    assert [(check["name"], check["code"]) for check in found] == [
        ("packages", "MISSING_DEPENDENCY"),
        ("commands", "SPAWN_FAILED"),
        ("variables", "MISSING_VARIABLE"),
        ("variables", "MISSING_FILE"),
        ("variables", "INVALID_CONFIG"),
        ("home", "UNWRITABLE"),
    ]
    assert "no-such-server" in found[1]["detail"] and SECRET not in json.dumps(found)


@pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
@pytest.mark.parametrize("runner", ["bubblewrap", "landlock"])
def test_its_word_on_the_sandbox_is_what_a_command_meets(project, runner):
    project.patch(f"- {{id: sandbox, merge: {{runner: {runner}, network: false}}}}")
    [check] = [each for each in project.json("doctor")["checks"] if each["name"] == "sandbox"]

    command = {"name": "bash", "arguments": {"command": "echo ran"}}
    turn = project.ask("Go.", replies=[{"tool_calls": [command]}, {"text": "Done."}])

    [result] = [event.data for event in turn.events if event.type == "tool/result"]
    assert check["code"] == result.get("error", {}).get("code")


def test_it_says_when_a_sandbox_cannot_be_judged(project):
    sample = REPOSITORY / "tests/formats/release-0.1.0/acme-agent.tar.zst"

    checks = project.json("doctor", "-p", sample)["checks"]

    assert [check["code"] for check in checks if check["name"] == "sandbox"] == ["UNDECLARED"]
