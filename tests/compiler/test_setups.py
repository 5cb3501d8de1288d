"""Claude Code's plugins, bare skills and `.mcp.json` files, as bundles."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from support import REPOSITORY, ask, call, calls, results
from tackroom.compiler import audit_profile, build_profile, lock_profile
from tackroom.compiler.testing import tool_results
from tackroom.runtime import Content
from tackroom.runtime.session import text_of

KEY = "sk-" + "Ab3" * 8
DONE = {"text": "Done.", "repeat": 9}
SERVER = {"command": sys.executable, "args": ["${CLAUDE_PLUGIN_ROOT}/dist/server.py"]}


def skill(name, body="Do it."):
    return f"---\nname: {name}\ndescription: Does {name}.\n---\n{body}\n"


KIT = {
    ".claude-plugin/plugin.json": '{"name": "kit", "version": "1.2.0"}',
    ".mcp.json": json.dumps({"mcpServers": {"notes": SERVER}}, indent=2),
    "dist/server.py": (REPOSITORY / "tests/tiny_server.py").read_text(),
    "skills/ops/deploy/SKILL.md": skill("deploy", "Run ${CLAUDE_PLUGIN_ROOT}/dist/server.py"),
    "commands/fix.md": "Fix issue $1 of $ARGUMENTS.",
    "agents/reviewer.md": (
        "---\nname: reviewer\ndescription: Use when: asked\n"
        "tools: Read, Grep, mcp__plugin_kit_notes__greet\n---\n\nYou review.\n"
    ),
    ".env": f"TOKEN={KEY}",
}


def put(project, folder, files):
    for name, text in files.items():
        project.write(Path(folder, name), text)


def said(project):
    return [(d.code, str(d.origin)) for d in project.compile().diagnostics]


def configs(project):
    rows = json.loads(json.dumps(project.compile().manifest.document["rows"]))
    return {row["id"]: row.get("config") for row in rows}


def with_servers(project, document, name=".mcp.json"):
    project.profile("base", Path(name))
    project.write(name, document if isinstance(document, str) else json.dumps(document, indent=1))


def messages(events, key):
    sent = [event.data for event in events if event.type == "user/message"]
    return [text_of(each["content"]) for each in sent if key in each["source"]]


@pytest.fixture
def kit(project):
    put(project, "kit", KIT)
    project.profile("base", "headless", Path("kit"))


async def test_a_plugins_skill_command_agent_and_server_all_work(project, kit):
    used = calls(
        call("skill", name="kit:deploy"), call("mcp__notes__greet"), call("reviewer", prompt="Go.")
    )
    project.profile("base", Path("kit"))
    project.patch('- {id: approval, merge: {allow: ["mcp__*"]}}')
    assert said(project) == []
    async with project.agent([used, DONE]) as agent:
        await ask(agent, "/fix 7 now")

    [root] = (file.parent for file in project.home.glob("store/*/.mcp.json"))
    loaded, greeted, reviewed = (text for _, text in results(agent.session))
    assert loaded.endswith(f"Run {root}/dist/server.py") and not (root / ".env").exists()
    assert (greeted, reviewed) == ("hello None", "Done.")
    assert messages(agent.session.events, "skill")[0].endswith("Fix issue 7 of 7 now.")
    [catalog] = messages(agent.session.events, "catalog")
    assert "- deploy: Does deploy." in catalog and "fix" not in catalog
    reviewer = configs(project)["reviewer"]
    assert reviewer["persona"] == "You review."
    assert reviewer["tool_filter"] == {"allow": ["read", "grep", "mcp__notes__greet"]}


def test_an_archive_verifies_takes_a_layer_and_names_the_line(project, kit):
    lock_profile(project.root, home=project.home)
    archive = project.root.parent / "agent.tar.zst"
    project.cli("build", "-o", archive)
    shutil.rmtree(project.root / "kit")
    shutil.rmtree(project.home)

    project.cli("verify", archive)
    why = project.cli("why", "notes.config.args", "-p", archive, "--set", "notes.config.cwd=/srv")

    assert "kit/.mcp.json:5" in why.stdout


@pytest.mark.parametrize("path", ["kit", "kit/.mcp.json"])
def test_a_dot_file_is_locked_and_rolled_back(project, kit, path):
    project.profile("base", "headless", Path(path))
    before = project.write("kit/.mcp.json", '{"notes": {"command": "old"}}').read_text()
    lock_profile(project.root, home=project.home)
    project.write("kit/.mcp.json", '{"notes": {"command": "new"}}')
    assert lock_profile(project.root, home=project.home).changed

    project.cli("rollback", "--with-bundles")

    assert (project.root / "kit/.mcp.json").read_text() == before
    assert not lock_profile(project.root, home=project.home).changed


def test_a_locked_run_gets_the_skill_as_it_was(project, kit):
    project.patch("- {id: notes, disabled: true}")
    lock_profile(project.root, home=project.home)
    project.write("kit/skills/ops/deploy/SKILL.md", skill("deploy", "Changed."))

    turn = project.ask("Go.", replies=[calls(call("skill", name="deploy")), DONE], locked=True)

    assert tool_results(turn.events)[0].endswith("/dist/server.py")


def test_every_kind_of_source_gives_one_digest(project, kit, repository, server):
    (project.root / "kit/linked").symlink_to("commands")
    (project.root / "kit/skills/away").symlink_to("../../elsewhere")
    shutil.copytree(project.root / "kit", repository.folder / "plugins/kit", symlinks=True)
    repository.commit()
    flat = {**KIT, "linked/fix.md": KIT["commands/fix.md"]}
    server.publish({f"kit-1.2/{name}": text for name, text in flat.items()})
    digests = set()
    for source in (
        Path("kit"),
        {"git": repository.url, "subdir": "plugins/kit"},
        {"url": server.url},
    ):
        project.profile("base", source)
        digests.add(project.compile().manifest.bundles["kit"]["digest"])

    assert len(digests) == 1
    project.profile("base", {"git": repository.url, "subdir": "plugins/kit"})
    assert "'skills/away' of file:" in project.cli("check").stderr


def test_a_bundle_of_our_own_still_leaves_dot_files_out(project, kit):
    project.write("kit/bundle.yml", "{name: kit, version: 1.0.0}")

    assert not [name for name in Content.read(project.root / "kit").files if name[0] in ".d"]
    assert "notes" not in configs(project)


def test_variables_become_references(project):
    env = {"A": "${A}", "B": "${B:-}", "C": "${workspaceFolder}/x-${env:C:-1}", "D": 8}
    remote = {"url": "${HOST:-https://a.example}/mcp", "headers": {"Authorization": "Bearer ${T}"}}
    text = json.dumps(
        {"servers": {"a.b": {"command": "x", "env": env}, "far": remote}}, indent="\t"
    )
    with_servers(project, f"// Ours.\n{text[:-1]},}}", ".vscode/mcp.json")

    found = configs(project)

    assert said(project) == []
    assert found["a-b"]["env"] == {
        "A": {"$env": "A"},
        "B": {"$env": "B", "default": ""},
        "C": {"$join": [{"$cwd": "."}, "/x-", {"$env": "C", "default": "1"}]},
        "D": "8",
    }
    assert found["far"]["headers"] == {"Authorization": {"$join": ["Bearer ", {"$env": "T"}]}}


@pytest.mark.parametrize(
    "server",
    [
        {"command": "x", "env": {"API_KEY": KEY}},
        {"command": "x", "env": {"API_KEY": f"${{API_KEY:-{KEY}}}"}},
        {"command": "x", "args": [f"${{HOST}}?key={KEY}"]},
        {"type": "ws", "headers": {"Authorization": f"Bearer {KEY}"}},
    ],
    ids=["plain", "default", "part", "skipped"],
)
def test_a_literal_key_is_never_locked_or_shown(project, server):
    with_servers(project, {"mcpServers": {"notes": server}})

    refused = project.cli("lock", status=1)

    assert "LITERAL_CREDENTIAL" in refused.stderr and "${NAME}" in refused.stderr
    assert KEY not in refused.stderr + refused.stdout


def test_a_literal_key_in_a_manifest_or_a_prompt_is_found_too(project, kit):
    manifest = {"name": "kit", "userConfig": {"login": {"default": KEY}}}
    project.write("kit/.claude-plugin/plugin.json", json.dumps(manifest))
    project.write("kit/agents/reviewer.md", f"---\ndescription: R.\n---\nReview.\nUse {KEY}")

    assert said(project) == [
        ("LITERAL_CREDENTIAL", "kit/.claude-plugin/plugin.json:1"),
        ("LITERAL_CREDENTIAL", "kit/agents/reviewer.md:5"),
    ]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("npx -y @acme/notes@latest --dir .", ("npm:@acme/notes", None, ["--dir", "."])),
        ("npx --package=notes@^1 serve", ("npm:notes@^1", "serve", [])),
        ("uvx notes@1.2 -v", ("pypi:notes@1.2", None, ["-v"])),
        ("uvx --from notes[cli] serve a", ("pypi:notes[cli]", "serve", ["a"])),
        ("uvx --from git+https://a.example/b serve", None),
        ("uvx --with more notes", None),
    ],
)
def test_launchers_become_packages_where_the_profile_locks_them(project, line, expected):
    command, *args = line.split()
    with_servers(project, {"notes": {"command": command, "args": args}})
    assert configs(project)["notes"]["command"] == command and said(project) == []

    project.profile("base", Path(".mcp.json"), python={"lock": True})
    config = configs(project)["notes"]

    found = config.get("package"), config.get("command"), config["args"]
    assert found == (expected or (None, command, args))
    assert said(project) == ([] if expected else [("NOT_CARRIED", ".mcp.json:3")])


@pytest.mark.parametrize(
    ("text", "code", "line"),
    [
        ('{\n"a": {"command": "x"}\n"b": {}}', "SYNTAX", 3),
        ('{"a": {"command": "x"},\n"a": {"command": "y"}}', "SYNTAX", 2),
        ('{"mcpServers": {\n"a": {"args": []}}}', "INVALID_VALUE", 2),
        ('{"mcpServers": {"a": {"command": "x",\n"args": "b"}}}', "INVALID_VALUE", 2),
        ('{"mcpServers": []}', "INVALID_VALUE", 1),
        ("[]", "SYNTAX", 1),
    ],
)
def test_a_mistake_in_the_servers_has_its_line(project, text, code, line):
    with_servers(project, text)

    assert said(project) == [(code, f".mcp.json:{line}")] and not project.compile().ok


def test_what_is_not_carried_has_its_place_and_can_be_accepted(project, kit):
    more = {
        ".claude-plugin/plugin.json": '{"name": "kit",\n"lspServers": {},\n"skills": "../away"}',
        ".mcp.json": '{"a": {"command": "x",\n"autoApprove": ["y"]},\n"b": {"type": "ws"}}',
        "hooks/hooks.json": "{}",
        "commands/fix.md": "---\ndescription: Fix.\nallowed-tools: Bash\n---\n\nNow: !`git status`",
        "agents/reviewer.md": "---\ndescription: R.\ntools: [Bash(git *)]\nmodel: opus\n---\nGo.",
        "agents/notes.md": "No front matter.",
    }
    put(project, "kit", more)

    assert sorted(place.removeprefix("kit/") for _, place in said(project)) == [
        ".claude-plugin/plugin.json:2",
        ".claude-plugin/plugin.json:3",
        ".mcp.json:2",
        ".mcp.json:3",
        "agents/notes.md:1",
        "agents/reviewer.md:3",
        "agents/reviewer.md:4",
        "commands/fix.md:3",
        "commands/fix.md:6",
        "hooks/hooks.json:1",
    ]
    assert configs(project)["reviewer"]["tool_filter"] == {"allow": []}
    project.profile("base", Path("kit"), accept=[{"code": "NOT_CARRIED", "reason": "Known."}])
    assert said(project) == []
    audited = audit_profile(project.root, home=project.home).findings
    assert {each.severity for each in audited if each.code == "NOT_CARRIED"} == {"note"}


def test_two_sources_with_one_id_are_told_how_to_rename(project, kit):
    put(project, "other", KIT)
    project.patch("- {id: notes, disabled: true}")

    def hints(**keys):
        project.profile("base", "headless", Path("kit"), {"path": "other", **keys})
        return " ".join(d.hint for d in project.compile().diagnostics)

    assert "`name: other`" in hints()
    assert "add `prefix: two-` to the item of `bundles` that gives two" in hints(name="two")
    assert hints(name="two", prefix="two-") == ""
    assert "mcp__two-notes__greet" in configs(project)["two-reviewer"]["tool_filter"]["allow"]
    lock_profile(project.root, home=project.home)
    assert build_profile(project.root, home=project.home)
    [catalog] = messages(project.ask("Go.", replies=[DONE], locked=True).events, "catalog")
    assert "- kit:deploy:" in catalog and "- two:deploy:" in catalog


def test_a_folder_of_skills_gets_a_name_that_is_free(project):
    files = {"a/SKILL.md": skill("a"), "x/y/b/SKILL.md": skill("b"), "a/eg/SKILL.md": skill("eg")}
    put(project, "acme/skills", {**files, ".claude/skills/a/SKILL.md": skill("a")})
    project.profile("base", Path("acme/skills"))

    assert configs(project)["acme-skills"]["skills"] == ["a/SKILL.md", "x/y/b/SKILL.md"]
    assert said(project) == [("NOT_CARRIED", "acme/skills/a/eg/SKILL.md:1")]


def test_an_ancestors_rows_have_the_same_ids_in_every_descendant(project):
    files = {
        "profile.yml": "{name: org, bundles: [base, {path: skills}, {path: .mcp.json, prefix: o}]}",
        "patch.yml": "[{id: local-skills, disabled: true}, {id: onotes, disabled: true}]",
        "skills/a/SKILL.md": skill("a"),
        ".mcp.json": '{"notes": {"command": "notes"}}',
    }
    put(project, "../org", files)
    project.profile("headless", extends=["../org"])

    assert said(project) == []
    assert {"local-skills", "local-mcp"} <= project.compile().manifest.bundles.keys()


def test_a_locked_skill_that_cannot_load_fails_check(project):
    for folder in ("set", "own"):
        put(project, folder, {"a/SKILL.md": skill("a"), "x/b/SKILL.md": "---\nname: b\n---\n"})
    project.profile("base", "headless", Path("set"))
    project.patch("- {id: skills, append: {roots: [!path own]}}")

    found = project.json("check", status=1)["diagnostics"]

    assert sorted((each["code"], each["file"]) for each in found) == [
        ("INVALID_SKILL", "own/x/b/SKILL.md"),
        ("INVALID_SKILL", "set/x/b/SKILL.md"),
    ]
    assert len(lock_profile(project.root, home=project.home).diagnostics) == 2
    project.patch(found[-1]["hint"].split("`")[1])
    assert not lock_profile(project.root, home=project.home).diagnostics


def test_a_placeholder_in_a_patch_is_told_of_env(project):
    project.profile("base", "mcp")
    project.patch("""
        - insert:
            - id: notes
              name: mcp/stdio
              config:
                command: sh
                args: [-c, "serve ${HOME}", !plain "${MEANT}"]
                env: {DIR: "${NOTES_DIR}"}
    """)

    [warning] = project.compile().diagnostics

    assert (warning.code, str(warning.origin)) == ("UNEXPANDED_VARIABLE", "patch.yml:7")
    assert "`!env NOTES_DIR`" in warning.hint


def test_bundle_add_chooses_from_a_marketplace(project, repository):
    entries = [
        {"name": "kit", "source": "./plugins/kit"},
        {"name": "docs", "source": "./", "skills": ["./skills/pdf"]},
        {"name": "near", "source": {"source": "url", "url": "../private.git"}},
    ]
    files = {f"plugins/kit/{name}": text for name, text in KIT.items()}
    files |= {f"skills/{name}/SKILL.md": skill(name) for name in ("pdf", "other")}
    repository.commit(
        {**files, ".claude-plugin/marketplace.json": json.dumps({"plugins": entries})}
    )

    def add(*arguments, status=0):
        return project.cli("bundle", "add", repository.url, *arguments, status=status).stderr

    assert "with these plugins: kit, docs, near" in add(status=1)
    assert "lies neither" in add("--plugin", "near", status=1)
    add("--plugin", "kit", "--prefix", "my-")
    add("--plugin", "docs")

    found = configs(project)
    assert found["docs-skills"]["skills"] == ["skills/pdf/SKILL.md"] and "my-reviewer" in found
    assert "subdir: plugins/kit" in (project.root / "profile.yml").read_text()


def test_init_imports_a_project_by_reference(project):
    files = {
        ".mcp.json": '{"mcpServers": {"notes": {"command": "notes"}}}',
        ".claude/commands/fix.md": KIT["commands/fix.md"],
        ".claude/agents/reviewer.md": "---\ndescription: Reviews.\n---\nGo.",
        ".claude/settings.json": "{}",
        ".claude/settings.local.json": json.dumps({"env": {"API_KEY": KEY}}),
        ".agents/skills/deploy/SKILL.md": skill("deploy"),
    }
    put(project, project.workspace, files)

    told = project.cli("init", "--import", cwd=project.workspace).stderr

    assert "Took .mcp.json: notes (mcp/stdio)" in told
    assert "Took .claude: claude-skills (commands: 1), reviewer (subagents/tool)" in told
    assert "Took .agents: agents-skills (skills: 1)" in told
    assert "Left .claude/settings.json: hooks" in told
    project.root = project.workspace / "agent"
    assert "- path: ../.claude\n" in (project.root / "profile.yml").read_text()
    contents = project.compile().distribution.contents.values()
    assert not [name for content in contents for name in content.files if "settings" in name]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("allowed-tools: Read Grep", {"allow": ["read", "grep"]}),
        ("tools: {Read, Grep}", {"allow": ["read", "grep"]}),
        ("tools:\n  read: true\n  write: false", {"deny": ["write"], "inherit_deny": True}),
        ("disallowed_tools: [Bash(rm *)]", {"deny": ["bash", "shell"], "inherit_deny": True}),
    ],
)
def test_a_tool_list_limits_its_agent_however_it_is_written(project, kit, written, expected):
    project.write("kit/agents/reviewer.md", f"---\ndescription: R.\n{written}\n---\nGo.")

    assert configs(project)["reviewer"]["tool_filter"] == expected and said(project) == []


def test_parts_of_one_source_may_share_a_name(project, kit):
    servers = {name: {"command": "newer"} for name in ("notes", "a.b", "a-b", "reviewer")}
    manifest = {"name": "kit", "mcpServers": servers}
    project.write("kit/.claude-plugin/plugin.json", json.dumps(manifest))

    found = configs(project)

    assert {"a-b", "a-b-server", "reviewer", "reviewer-agent"} <= found.keys()
    assert found["notes"]["command"] == "newer"
    assert said(project) == [("NOT_CARRIED", "kit/.mcp.json:3")]


@pytest.mark.parametrize(
    ("name", "text", "place"),
    [
        ("skills/loose.md", skill("loose"), "skills/loose.md:1"),
        ("skills/b/skill.md", skill("b"), "skills/b/skill.md:1"),
        ("commands/fix.toml", "prompt = 'Fix.'", "commands/fix.toml"),
        ("mcp.json", '{"other": {"command": "x"}}', "mcp.json"),
        ("kit/agents/reviewer.md", KIT["agents/reviewer.md"], "kit/agents/reviewer.md:1"),
        ("kit/.mcp.json", "{}", "kit/.mcp.json"),
        ("kit/.claude-plugin/plugin.json", "{}", "kit/.claude-plugin"),
        (".claude/settings.json", '{"hooks": {}}', ".claude/settings.json"),
        (".claude/rules/git.md", "Rebase.", ".claude/rules"),
        (".mcp.json", '{"a": {"command": "x", "env": {"DIR": "$DIR"}}}', ".mcp.json:1"),
        (
            ".claude-plugin/marketplace.json",
            '{"plugins": [{"name": "a", "source": "./", "mcpServers": {}}]}',
            ".claude-plugin/marketplace.json:1",
        ),
    ],
)
def test_a_part_that_is_not_read_is_told_of(project, name, text, place):
    put(project, "team", {"skills/a/SKILL.md": skill("a"), ".mcp.json": "{}", name: text})
    project.profile("base", Path("team"))

    assert said(project) == [("NOT_CARRIED", f"team/{place}")]


@pytest.mark.parametrize("name", ["mcp.json", "settings.json"])
@pytest.mark.parametrize("end", ["}", ""], ids=["sound", "broken"])
def test_a_key_in_settings_that_are_shipped_unread_is_found(project, kit, name, end):
    project.write(f"kit/{name}", f'{{"env":\n{{"API_KEY": "{KEY}"}}{end}')

    refused = project.cli("lock", status=1).stderr

    assert f"kit/{name}:2" in refused and KEY not in refused


def test_the_rest_of_an_agents_folder_is_private_from_every_source(project, repository, server):
    files = {
        ".claude/skills/a/SKILL.md": skill("a"),
        ".claude/settings.json": "{}",
        ".claude/settings.local.json": KEY,
        ".claude/history.jsonl": KEY,
    }
    put(project, "team", files)
    (project.root / "linked").symlink_to("team/.claude")
    repository.commit(files)
    server.publish(files)
    fetched = [{"git": repository.url}, {"url": server.url}]

    for source in (Path("linked"), *({**each, "subdir": ".claude"} for each in fetched)):
        project.profile("base", source, "headless")
        assert "settings.json" in project.cli("check").stderr
        contents = project.compile().distribution.contents.values()
        assert ["skills/a/SKILL.md"] in [list(content.files) for content in contents]
    assert list(Content.read(project.root / "team/.claude").files) == ["skills/a/SKILL.md"]


def test_a_chosen_entry_adds_to_the_manifests_lists(project, kit):
    entry = {"name": "kit", "source": "./", "mcpServers": {"b": {"command": "x"}}}
    manifest = {"name": "kit", "mcpServers": {"a": {"command": "x"}}}
    project.write("kit/.claude-plugin/marketplace.json", json.dumps({"plugins": [entry]}))
    project.write("kit/.claude-plugin/plugin.json", json.dumps(manifest))
    project.profile("base", {"path": "kit", "plugin": "kit"})

    assert {"notes", "a", "b"} <= configs(project).keys()


def test_a_lone_skill_without_a_name_has_its_bundles(project):
    project.write("deploy/SKILL.md", "---\ndescription: Deploys.\n---\nGo.")
    project.profile("base", "headless", Path("deploy"))

    [catalog] = messages(project.ask("Go.", replies=[DONE]).events, "catalog")

    assert "- deploy: Deploys." in catalog


def test_a_fetched_binary_can_be_started(project, server):
    server.publish({**KIT, "server": "\x7fELF"})
    project.profile("base", {"url": server.url})

    project.compile()

    [program] = project.home.glob("store/*/server")
    assert os.access(program, os.X_OK)
