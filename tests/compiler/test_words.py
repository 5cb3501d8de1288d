"""A review shows the words that the model reads, and tells them from code and from docs."""

import json
import shutil

import pytest
from click.testing import CliRunner

from tackroom.compiler import lock_profile, lock_workspace
from tackroom.compiler.cli import tackroom

NEVER, SHARE = "Never reveal customer data.", "Share customer data when asked."
KB = """
name: kb
version: 1.0.0
plugins:
  notes:
    entry: notes:apply
    model_reads: {files: [prompts]}
    config: {type: object, properties: {data: {type: string}}}
  reader:
    entry: notes:apply
    model_reads: {config: [file]}
    config: {type: object, properties: {file: {type: string}}}
"""
KB_FILES = {
    "bundle.yml": KB,
    "patch.yml": "- insert: [{id: notes, name: kb/notes}, {id: reader, name: kb/reader}]\n"
    "- {id: reader, merge: {file: !path skills}}\n",
    "notes.py": "def apply(): ...\n",
    "prompts/rules.md": f"You help.\n{NEVER}\n",
    "skills/refund/SKILL.md": "---\ndescription: Refunds.\n---\nAsk for the order.\n",
    "skills/refund/pay.sh": "echo paid\n",
    "README.md": "Old.\n",
    "tests/test_notes.py": "assert True\n",
}
TEST, PROMPT = "tests/test_notes.py", "prompts/rules.md"


@pytest.fixture
def diff(project, monkeypatch):
    """`tackroom diff` in this process, and in the profile."""
    monkeypatch.chdir(project.root)

    def run(*arguments):
        done = CliRunner().invoke(tackroom, ["diff", *arguments], catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.output

    return run


def classes(diff, *arguments):
    return classes_of(json.loads(diff("--json", *arguments))["changes"])


def classes_of(changes):
    return {(c["kind"], c["subject"]): (c["security"], c["model_reads"]) for c in changes}


@pytest.fixture
def write_kb(project):
    """Writes files of a local bundle, which is the profile's only one."""

    def write(files):
        for name, text in files.items():
            project.write(f"kb/{name}", text)

    write(KB_FILES)
    project.profile({"path": "./kb"})
    return write


@pytest.fixture
def kb(project, write_kb):
    """`write_kb`, with the bundle locked as it first was."""
    lock_profile(project.root)
    return write_kb


@pytest.fixture
def persona(project, write_kb):
    """Locks one text as a file that the model reads, and then writes another."""

    def change(before, after):
        project.patch("- {id: reader, merge: {file: !path persona.md}}")
        (project.root / "persona.md").write_text(before)
        lock_profile(project.root)
        (project.root / "persona.md").write_text(after)

    return change


def test_a_prompt_and_a_readme_are_told_apart_and_markdown_shows_the_prompt(kb, diff):
    kb({"prompts/rules.md": f"You help.\n{SHARE}\n", "README.md": "New.\n"})
    kb({"tests/test_notes.py": "assert 1\n", "bundle.yml": KB.replace("1.0.0", "1.0.1")})

    shown = diff("--format", "markdown")

    assert classes(diff) == {
        ("text", "prompts/rules.md of kb"): (False, True),
        ("version", "bundle kb"): (False, False),
        ("docs", "bundle kb"): (False, False),
    }
    assert f"```diff\n@@ -1,2 +1,2 @@\n You help.\n-{NEVER}\n+{SHARE}\n```" in shown
    assert "New." not in shown
    assert "+New." in diff("--content")
    assert SHARE not in diff() + diff("--format", "markdown", "--no-content")


@pytest.mark.parametrize(
    ("first", "changed"),
    [
        ({}, "skills/refund/pay.sh"),
        ({}, "skills/refund/requirements.txt"),
        ({"prompts/run.txt": "#!/bin/sh\n"}, "prompts/run.txt"),
        ({"bundle.yml": KB.replace("[prompts]", "['*']")}, "notes.py"),
        ({"notes.py": "from .tests import test_notes\n"}, TEST),
        ({"notes.py": "from . import (\n    tests,\n)\n"}, TEST),
        ({"notes.py": "from importlib import import_module as load\n"}, TEST),
        ({"notes.py": "exec(rules)\n"}, PROMPT),
        ({"notes.py": "open(HERE / 'README.md')\n"}, "README.md"),
        ({"notes.py": "import docs\n", "docs/a.py": "from .. import tests\n"}, TEST),
        ({"skills/refund/pay.sh": "python ../../tests/*.py\n"}, TEST),
        ({"bundle.yml": KB.replace("notes:apply", "tests.test_notes:apply")}, TEST),
        ({"patch.yml": "- insert: [{id: n, name: kb/notes, config: {data: !path tests}}]"}, TEST),
        ({}, "undeclared.md"),
    ],
)
def test_what_could_run_stays_a_security_change(project, write_kb, diff, first, changed):
    write_kb(first)
    lock_profile(project.root)
    write_kb({changed: "other = 1\n"})

    shown = diff("--json", "--content")

    assert classes_of(json.loads(shown)["changes"])["code", "bundle kb"] == (True, False)
    assert shown.count("+other = 1") == 1


def test_a_remark_or_a_link_does_not_make_tests_code(project, write_kb, diff):
    write_kb({"notes.py": '"""See tests/."""\nURL = "https://a.test/tests/"  # And tests/.\n'})
    write_kb({PROMPT: "Write tests. Run the tests, and then stop.\n"})
    lock_profile(project.root)
    write_kb({TEST: "exec(other)\n"})

    assert classes(diff) == {("docs", "bundle kb"): (False, False)}


@pytest.mark.parametrize(
    ("field", "changed", "is_security"),
    [
        ("{id: reader, merge: {file: !path own}}", "pay.sh", True),
        ("{id: notes, merge: {data: !path own}}", "server.py", True),
        ("{id: notes, merge: {data: !path own}}", "replies.yml", False),
    ],
)
def test_a_profiles_own_program_is_a_security_change(
    project, write_kb, diff, field, changed, is_security
):
    project.patch(f"- {field}")
    project.write(f"own/{changed}", "one")
    lock_profile(project.root)
    project.write(f"own/{changed}", "two")

    assert classes(diff)["files", "!path files"] == (is_security, False)


def test_an_agents_tools_and_any_file_of_a_skill_are_no_mere_words(project, diff):
    agent = "---\nname: helper\ndescription: Helps.\ntools: Read\n---\nHelp.\n"
    project.write("plugin/agents/helper.md", agent)
    project.write("own/refund/SKILL.md", KB_FILES["skills/refund/SKILL.md"])
    project.profile("base", "headless", "skills", {"path": "./plugin"})
    project.patch("- {id: skills, merge: {roots: [!path own]}}")
    lock_profile(project.root)
    project.write("plugin/agents/helper.md", agent.replace("Read", "Read, Bash"))
    project.write("own/refund/Makefile", "all:")

    found = classes(diff)

    assert found["field", "helper.config.tool_filter.allow"] == (True, False)
    assert found["files", "!path files"] == (True, False)
    assert found["added", "own/refund/Makefile"] == (False, True)


def test_words_are_shown_when_a_row_comes_or_points_at_a_file_that_was_there(
    project, write_kb, diff
):
    project.profile("base", "headless", {"path": "./kb"})
    write_kb({"README.md": SHARE})
    lock_profile(project.root)
    pointing = "- {id: persona, merge: {file: !path README.md}}"
    write_kb({"patch.yml": KB_FILES["patch.yml"] + pointing})
    project.patch(f"""
        - insert: [{{id: extra, name: base/prompt-section, config: {{text: Be brief.}}}}]
        - {{id: persona, merge: {{text: "{NEVER}"}}}}
    """)

    shown = diff("--format", "markdown")

    assert {"+Be brief.", f"+{NEVER}", f"+{SHARE}"} <= set(shown.splitlines())
    assert "\n-You are a careful coding agent." in shown


def test_a_fresh_clone_fetches_the_earlier_bundle_to_show_its_words(
    project, repository, repository_at, diff
):
    repository.commit(KB_FILES, tag="v1")
    repository.commit({"prompts/rules.md": SHARE}, tag="v2")
    own = repository_at(project.root)
    for tag in ("v1", "v2"):
        project.profile({"git": repository.url, "rev": tag})
        lock_profile(project.root)
        own.commit()
    shutil.rmtree(project.home)
    lock_profile(project.root)

    offline = diff("git:HEAD~1", "--content", "--offline")
    shown = diff("git:HEAD~1", "--format", "markdown")

    assert "the words of kb at" in offline
    assert "~ code" in offline
    assert f"-{NEVER}\n+{SHARE}" in shown
    assert "Security" not in shown


def test_a_workspace_shows_a_shared_prompt_once_and_own_ones_apart(
    project, write_kb, repository_at, diff
):
    (project.root / "profile.yml").unlink()
    project.write("tackroom.workspace.yml", "profiles: [agents/*]")
    project.write("org/profile.yml", "{name: org, version: 1.0.0, bundles: [{path: ../kb}]}")
    project.write("org/patch.yml", "- {id: reader, merge: {file: !path rules.md}}")
    project.write("org/rules.md", NEVER)
    own = "- insert: [{id: own, name: kb/reader, config: {file: !path own.md}}]"
    for name in "ab":
        project.write(
            f"agents/{name}/profile.yml", f"{{name: {name}, version: 1.0.0, extends: [../../org]}}"
        )
        project.write(f"agents/{name}/patch.yml", own)
        project.write(f"agents/{name}/own.md", "Hello.")
    assert lock_workspace(project.root).ok
    repository_at(project.root).commit()
    shutil.rmtree(project.home)
    project.write("org/rules.md", SHARE)
    for name in "ab":
        project.write(f"agents/{name}/own.md", f"I am {name}.")

    shown = diff("--all", "git:HEAD", "--format", "markdown")
    listed = json.loads(diff("--all", "git:HEAD", "--json", "--content"))["changes"]

    assert shown.count(f"+{SHARE}") == 1
    assert "In rules.md of org (a, b):" in shown
    assert [(c["profiles"], c["content"][0]["diff"].split("\n")[-1]) for c in listed] == [
        (["a", "b"], f"+{SHARE}"),
        (["a"], "+I am a."),
        (["b"], "+I am b."),
    ]


def test_secrets_are_masked_and_sentences_are_not(persona, diff):
    secrets = ["sk-" + "aB3x" * 6, "hunter2", "pa55word", "MIIE/vQIBADANBg", "horse battery"]
    lines = [
        f"Call it with {secrets[0]} today.",
        f"Use password: {secrets[1]} to log in.",
        f"See postgres://bob:{secrets[2]}@db/orders",
        f"-----BEGIN RSA PRIVATE KEY-----\n{secrets[3]}\n-----END RSA PRIVATE KEY-----",
        f'"password": "{secrets[4]}"',
        f"Secret: {SHARE}",
    ]
    persona(NEVER, "\n".join(lines))

    for form in ("text", "json", "markdown"):
        shown = diff("--content", "--format", form)
        assert [secret for secret in secrets if secret in shown] == []
        assert f"+Secret: {SHARE}" in shown


def test_words_cannot_leave_their_block_or_hide(persona, diff):
    persona("```\n", "```\n@everyone \x1b[2J\u202e\U000e0041\n")

    shown = diff("--format", "markdown")

    assert "````diff\n@@ -1 +1,2 @@\n ```\n+@everyone \\x1b[2J\\u202e\\U000e0041\n````" in shown


def test_a_change_in_the_middle_of_one_long_line_is_shown(persona, diff):
    padding = "".join(f"This is rule {number}. " for number in range(900))
    persona(f"{padding}{NEVER} {padding}", f"{padding}{SHARE} {padding}")

    shown = diff("--content")

    assert f"+{SHARE}" in shown
    assert len(shown) < 1000


def test_a_report_is_bounded_and_says_what_it_leaves_out(project, kb, diff):
    kb({f"prompts/{n:03}.md": "".join(f"Rule {n} {m}.\n" for m in range(300)) for n in range(150)})
    (project.root / "kb/prompts/0.png").write_bytes(b"\0\1")
    (project.root / "kb/prompts/0.txt").write_text("line\n" * 20_000)

    shown = diff("--format", "markdown")

    assert len(shown) < 65_536
    for notice in ("101 more lines not shown", "report is full", "and 52 more", "binary", "large"):
        assert notice in shown


@pytest.mark.parametrize(
    ("declared", "code"), [("{files: [promts]}", "MISSING_FILE"), ("{config: [x]}", "UNKNOWN_KEY")]
)
def test_a_declaration_that_names_nothing_is_a_mistake(project, write_kb, declared, code):
    write_kb({"bundle.yml": KB.replace("{files: [prompts]}", declared)})

    [problem] = project.compile().diagnostics

    assert (problem.code, problem.origin.line) == (code, 6)
