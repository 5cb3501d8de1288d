"""`!file` and `!join`."""

import json

import pytest

from tackroom.runtime import TackroomError

SECRET = "Zq8v1LmP0wXr7TnB4sKd"
KEEPER = """
from tackroom.runtime import plugin

@plugin
async def apply(config, scope):
    scope.provide("kept", (config, scope))
"""
KEYS = {"text": {"type": "string"}, "size": {"type": "integer"}, "token": {"type": "string"}}


@pytest.fixture
def given(project):
    schema = {"type": "object", "properties": KEYS}
    project.plugin("keeper", KEEPER, provides={"kept": {}}, config=schema)

    def write(config):
        project.patch(f"- id: keeper\n  merge: {config}")

    return write


async def booted(project):
    async with project.boot() as app:
        return app.get("kept", tuple)


@pytest.mark.parametrize("saved", [b"%s", b"%s\n", b"\xef\xbb\xbf%s\r\n"])
@pytest.mark.anyio
async def test_a_mounted_secret_is_read_at_boot_and_kept_from_locks_and_messages(
    project, given, tmp_path, saved
):
    file = tmp_path / "secret"
    file.write_bytes(saved % SECRET.encode())
    given(f"{{text: !file {file}}}")

    config, scope = await booted(project)

    assert config["text"] == SECRET
    assert SECRET not in scope.redact(f"refused {SECRET}")
    assert project.compile().manifest.rows["keeper"].config["text"] == {"$file": str(file)}


@pytest.mark.anyio
async def test_a_join_builds_text_from_parts_that_stay_references(project, given, monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)
    (project.workspace / "count").write_text("2\n")
    given("{token: !join [Bearer, ' ', !env TOKEN], size: !join ['4', !file count]}")

    config, scope = await booted(project)

    assert (config["token"], config["size"]) == (f"Bearer {SECRET}", 42)
    assert SECRET not in scope.redact(f"refused {SECRET}")
    assert "TOKEN" in scope.manifest.credential_variables
    project.cli("lock")
    lock = (project.root / "tackroom.lock").read_text()
    [row] = [row for row in json.loads(lock)["rows"] if row["id"] == "keeper"]
    assert row["config"]["token"] == {"$join": ["Bearer", " ", {"$env": "TOKEN"}]}
    assert SECRET not in lock
    assert '!join [Bearer, " ", !env TOKEN]' in project.cli("dump").stdout.replace("'", '"')


def test_a_path_inside_a_join_is_shipped(project, given, tmp_path):
    project.write("rules.txt", "Be kind.")
    given("{text: !join [--rules=, !path rules.txt]}")
    project.cli("lock")
    project.write("rules.txt", "Be cruel.")

    assert "rules.txt" in project.cli("lock", "--check", status=1).stdout


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("!join Bearer", "needs a list"),
        ("!join []", "needs a list"),
        ("!join [port, 80]", "put a number in quotes"),
        ("!join [a, !join [b]]", "inner !join"),
        (f"!join [Bearer, ' ', {SECRET}]", "is a credential"),
        ("!file ''", "needs a path"),
        ("!file [a]", "needs a path"),
        ("!fiel a", "did you mean '!file'"),
    ],
)
def test_a_malformed_reference_is_an_error_at_its_line(project, given, value, words):
    given(f"{{token: {value}}}")

    [problem] = project.compile().diagnostics

    said = f"{problem.message} {problem.hint}"
    assert words in said and SECRET not in said
    assert (problem.severity, problem.origin.line) == ("error", 2)


@pytest.mark.parametrize(
    ("content", "words"),
    [(None, "does not exist"), (b"\xff\xfe", "is not UTF-8"), (b"x" * 2**21, "at most 1 MiB")],
    ids=["missing", "binary", "large"],
)
@pytest.mark.anyio
async def test_an_unusable_file_fails_the_boot_with_its_cause(project, given, content, words):
    if content:
        (project.workspace / "secret").write_bytes(content)
    given("{text: !file secret}")

    with pytest.raises(TackroomError, match=words):
        await booted(project)


@pytest.mark.parametrize("value", ["!file text.txt", "!join [a, !env B]"])
def test_a_seal_cannot_hold_what_the_machine_supplies(project, given, value):
    given(f"{{text: {value}}}")
    project.profile("base", "headless", policy={"seal": ["keeper.config.text"]})

    assert [found.code for found in project.compile().diagnostics] == ["POLICY_VIOLATION"]
