"""The conformance checklist of Agent Plugins 1.0.0, in its order."""

import json
import sys
from pathlib import Path

import pytest

from support import ask, call, calls, results
from tackroom.compiler.model.diagnostics import CompileError

SCHEMAS = "https://agent-plugins.org/schemas/1.0.0"
MANIFEST = {"$schema": f"{SCHEMAS}/plugin.schema.json", "name": "acme.tools"}
GOOD = {"type": "stdio", "command": "server"}
REMOTE = {"type": "streamable-http", "url": "https://example.com/mcp"}
REPORTER = """#!{python}
import json, os, sys
sys.path.insert(0, {tests!r})
import tiny_server
tiny_server.VERSION = json.dumps([sys.argv[1:], os.getcwd(), dict(os.environ)])
open(os.path.join(os.environ["PLUGIN_DATA"], "starts"), "a").write("x")
tiny_server.main()
"""


@pytest.fixture
def plugin(project):
    def write(manifest=MANIFEST, **servers):
        project.profile("base", Path("kit"))
        project.write("kit/plugin.json", json.dumps(manifest, indent=1))
        project.write("kit/skills/greet/SKILL.md", "---\nname: greet\ndescription: Greets.\n---\n")
        document = {
            "$schema": f"{SCHEMAS}/mcp.schema.json",
            "mcpServers": {"good": GOOD, **servers},
        }
        project.write("kit/mcp.json", json.dumps(document, indent=1))

    return write


def read(project):
    """The plugin's rows, and its warnings."""
    compiled = project.compile()
    assert {(d.code, d.severity) for d in compiled.diagnostics} <= {("NOT_CARRIED", "warning")}
    rows = compiled.distribution.manifest.rows
    own = {
        id: row.config for id, row in rows.items() if row.plugin.startswith(("mcp/", "skills/set"))
    }
    return own, [f"{d.origin}: {d.message}" for d in compiled.diagnostics]


@pytest.mark.parametrize(
    "change",
    [
        {"$schema": None},
        {"$schema": "https://agent-plugins.org/schemas/9.0.0/plugin.schema.json"},
        *({"name": name} for name in (None, "", 1, "My", "-a", "a-", "a--b", "a..b", "a" * 65)),
        {"version": 1},
        {"author": {"twitter": "x"}},
        {"keywords": "one"},
    ],
    ids=str,
)
def test_an_unsound_manifest_rejects_the_plugin(project, plugin, change):
    plugin({key: value for key, value in (MANIFEST | change).items() if value is not None})

    with pytest.raises(CompileError, match=r"kit/plugin\.json:\d+: error"):
        assert project.compile().distribution


def test_unknown_keys_and_extensions_are_reported_and_ignored(project, plugin):
    more = {"version": "latest", "skills": "./other", "extensions": {"com.example.a": {"x": [1]}}}
    plugin(MANIFEST | more)
    project.write("kit/com.example.a/hooks.json", "{}")

    rows, warnings = read(project)

    assert list(rows) == ["acme-tools-skills", "good"]
    assert [each.partition(": ")[0] for each in warnings] == [
        "kit/plugin.json:5",
        "kit/plugin.json:6",
        "kit/com.example.a",
    ]
    plugin(MANIFEST | {"extensions": []})
    assert "`extensions` is no object" in read(project)[1][0]


def test_a_link_out_of_the_plugin_costs_only_what_it_names(project, plugin):
    plugin()
    outside = project.write("secret/SKILL.md", "---\nname: away\ndescription: Away.\n---\n")
    (project.root / "kit/skills/away").symlink_to(outside.parent)

    rows, [warning] = read(project)

    assert rows["acme-tools-skills"]["skills"] == ["skills/greet/SKILL.md"]
    assert warning.startswith("kit/skills/away: ")
    (project.root / "kit/plugin.json").rename(project.root / "plugin.json")
    (project.root / "kit/plugin.json").symlink_to("../plugin.json")
    assert [found.code for found in project.compile().diagnostics] == ["UNSAFE_PATH"]


def test_missing_locations_are_no_fault_and_those_of_a_wrong_kind_are_reported(project):
    project.profile("base", Path("kit"))
    project.write("kit/plugin.json", json.dumps(MANIFEST))
    assert read(project) == ({}, [])

    project.write("kit/skills", "a file")
    project.write("kit/mcp.json/inner", "a folder")
    rows, warnings = read(project)
    assert not rows and len(warnings) == 2


@pytest.mark.parametrize(
    ("folder", "front_matter"),
    [
        ("ops/deploy", "name: deploy\ndescription: Deep."),
        ("other", "name: deploy\ndescription: Misnamed."),
        ("Deploy", "name: Deploy\ndescription: Capital."),
        ("deploy", "name: deploy\ndescription: Use when: asked"),
        ("deploy", "name: deploy"),
        ("deploy", f"name: deploy\ndescription: {'x' * 1025}"),
    ],
    ids=lambda text: text[:30],
)
def test_a_skill_that_breaks_its_spec_is_skipped(project, plugin, folder, front_matter):
    plugin()
    project.write(f"kit/skills/{folder}/SKILL.md", f"---\n{front_matter}\n---\n")

    rows, [warning] = read(project)

    assert rows["acme-tools-skills"]["skills"] == ["skills/greet/SKILL.md"]
    assert warning.startswith(f"kit/skills/{folder}/SKILL.md:1: ")


@pytest.mark.parametrize(
    "text",
    [
        "{",
        "[]",
        '{"mcpServers": {}}',
        '{"$schema": "https://agent-plugins.org/schemas/2.0.0/mcp.schema.json", "mcpServers": {}}',
        f'{{"$schema": "{SCHEMAS}/mcp.schema.json", "mcpServers": {{}}, "more": 1}}',
    ],
)
def test_an_unsound_mcp_json_costs_only_the_servers(project, plugin, text):
    plugin()
    project.write("kit/mcp.json", text)

    rows, [warning] = read(project)

    assert list(rows) == ["acme-tools-skills"] and "every server is left out" in warning


def test_each_unsound_server_costs_only_itself(project, plugin):
    unsound = [
        "text",
        {"command": "server"},
        {"type": "websocket", "url": "wss://example.com"},
        *(GOOD | {"command": each} for each in ("", "node a.js", "../a", "/bin/sh", "./absent")),
        *(GOOD | {"cwd": each} for each in ("data", "./..", "${PLUGIN_DATA}/../x", "/srv")),
        GOOD | {"url": "https://example.com"},
        GOOD | {"args": [1]},
        GOOD | {"env": {"PLUGIN_ROOT": "x"}},
        *(
            REMOTE | {"url": url}
            for url in ("http://example.com", "https://me@a.b", "https://a.b#c")
        ),
        REMOTE | {"headers": {"X-A": "1", "x-a": "2"}},
        REMOTE | {"headers": {"X A": "1"}},
        REMOTE | {"headers": {"X-A": "1\r\nX-B: 2"}},
    ]
    plugin(**{f"bad{index}": server for index, server in enumerate(unsound)})

    rows, warnings = read(project)

    assert list(rows) == ["acme-tools-skills", "good"] and len(warnings) == len(unsound)


def test_a_remote_server_keeps_its_transport_and_its_literal_headers(project, plugin):
    old = {"type": "sse", "url": "http://[::1]:9/${PLUGIN_ROOT}", "headers": {"X-A": "${HOME}"}}
    plugin(new=REMOTE, old=old)

    rows, warnings = read(project)

    assert not warnings and rows["new"]["transport"] == "streamable"
    assert [rows["old"][key] for key in ("transport", "url", "headers")] == list(old.values())


@pytest.mark.parametrize("cwd", [None, "./bin", "${PLUGIN_DATA}/work"])
async def test_a_server_runs_in_the_locked_copy_and_keeps_its_data(project, plugin, cwd):
    server = {
        "type": "stdio",
        "command": "./bin/server",
        "args": ["${PLUGIN_ROOT}/a:${PLUGIN_DATA}", "${HOME}"],
        "env": {"LANG": "${PLUGIN_DATA}"},
        **({"cwd": cwd} if cwd else {}),
    }
    plugin(own=server, good=GOOD | {"command": "no-such-program"})
    tests = str(Path(__file__).parent.parent)
    project.write("kit/bin/server", REPORTER.format(python=sys.executable, tests=tests))
    project.patch('- {id: approval, merge: {allow: ["mcp__*"]}}')
    data = project.home / "plugin-data/acme-tools"
    project.write(data / "starts", "earlier ")

    async with project.agent([calls(call("mcp__own__greet")), {"text": "Done."}]) as agent:
        await ask(agent)

    args, where, env = json.loads(results(agent.session)[0][1].removeprefix("hello "))
    [root] = (file.parent for file in project.home.glob("store/*/plugin.json"))
    assert args == [f"{root}/a:{data}", "${HOME}"]
    assert Path(where) == {None: root, "./bin": root / "bin"}.get(cwd, data / "work")
    assert (env["PLUGIN_ROOT"], env["PLUGIN_DATA"], env["LANG"]) == (
        str(root),
        str(data),
        str(data),
    )
    assert (data / "starts").read_text() == "earlier x"
