"""The docs' links lead somewhere, their examples work, and their references match the code."""

import ast
import functools
import http.server
import importlib
import inspect
import json
import os
import pkgutil
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from support import REPOSITORY, TACKROOM, ask, call, calls, logged, results
from tackroom.runtime.session import Header
from tackroom.runtime.session.events import REQUIRED_FIELDS

README = REPOSITORY / "README.md"
DOCS = REPOSITORY / "docs"
INDEX = DOCS / "README.md"
EVENTS = DOCS / "reference/events.md"
PAGES = sorted(DOCS.rglob("*.md"))


def blocks(page, language):
    return re.findall(rf"```(?:{language})\n(.*?)```", page.read_text(), re.DOTALL)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    """The file and the anchor of each link that stays inside the repository."""
    prose = re.sub(r"(`+).*?\1", "", page.read_text(), flags=re.DOTALL)
    found = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose)
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda p: str(p.relative_to(REPOSITORY)))
def test_every_link_leads_somewhere(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_index_lists_every_page():
    assert set(PAGES) - {target for target, _ in links(INDEX)} == {INDEX}


def test_the_sdk_pages_examples_run(project):
    project.cli("init", "acme-agent", cwd=project.workspace)
    run = [sys.executable, "-c", "\n".join(blocks(DOCS / "reference/sdk.md", "python"))]
    said = subprocess.run(
        run, cwd=project.workspace, capture_output=True, text=True, check=True
    ).stdout
    assert "turn/end" in said
    assert "field model.config.model deepseek-flash -> deepseek-v4-pro" in said
    assert said.endswith("acme_agent-0.1.0-py3-none-any.whl\n")


def test_the_readmes_samples_are_what_the_commands_print(tmp_path):
    example = shutil.copytree(REPOSITORY / "examples/four-layers", tmp_path / "example")
    path = f"{Path(TACKROOM).parent}{os.pathsep}{os.environ['PATH']}"
    samples = re.split(r"^\$ ", "\n".join(blocks(README, "console")), flags=re.MULTILINE)[1:]
    assert samples
    for sample in samples:
        command, _, shown = sample.partition("\n")
        printed = subprocess.run(
            ["sh", "-c", command],
            cwd=example,
            env=os.environ | {"PATH": path},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ).stdout
        assert printed == shown.rstrip("\n") + "\n"


def test_the_concepts_pages_profile_compiles_and_binds_as_it_says(project):
    profile, patch = blocks(DOCS / "guide/concepts.md", "yaml")
    project.write("profile.yml", profile)
    project.patch(patch)

    assert project.compile().manifest.rows["model"].bindings["adapter"] == ["anthropic"]
    refused = project.cli("check", "--set", "permissions.config.preset=read-only", status=1)
    assert "POLICY_VIOLATION" in refused.stderr


def test_the_scenarios_pages_example_passes(project):
    [scenario] = blocks(DOCS / "guide/scenarios.md", "yaml")
    project.write("tests/add.yml", scenario)

    assert "written add" in project.cli("test", "--update").stdout


def add_from_the_plugin_guide(project, *names):
    """Write the files whose paths start with these names. A block's first line is its path."""
    for text in blocks(DOCS / "guide/writing-plugins.md", "yaml|python"):
        path = text.partition("\n")[0].removeprefix("# ")
        if path.startswith(names):
            project.write(path, text)


@pytest.fixture
def ticket_server(tmp_path):
    (tmp_path / "search").write_text(json.dumps([f"ACME-{n}" for n in range(30)]))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.anyio
async def test_the_plugin_guides_tool_searches(project, ticket_server, monkeypatch):
    monkeypatch.setenv("TICKETS_URL", ticket_server)
    add_from_the_plugin_guide(project, "acme/", "patch.yml")
    project.cli("bundle", "add", "./acme")

    async with project.agent([calls(call("ticket_search", q="slow")), {"text": "Done."}]) as agent:
        await ask(agent)

    assert results(agent.session) == [(None, json.dumps([f"ACME-{n}" for n in range(20)]))]


@pytest.fixture
def with_rules(project):
    add_from_the_plugin_guide(project, "rules/")
    project.profile("base", {"path": "rules"})
    return project


@pytest.mark.anyio
async def test_the_plugin_guides_guard_keeps_writes_out_of_its_folder(with_rules):
    paths = ["migrations/1.sql", "docs/../migrations/2.sql", "migrations.txt"]
    writes = calls(*(call("write", file_path=path, content="text") for path in paths))

    async with with_rules.agent([writes, {"text": "Done."}]) as agent:
        await ask(agent)

    denied = "TOOL_DENIED", "TOOL_DENIED: migrations is frozen; ask the user to make this change"
    assert results(agent.session)[:2] == [denied, denied]
    assert [path.name for path in with_rules.workspace.iterdir()] == ["migrations.txt"]


@pytest.mark.anyio
async def test_the_plugin_guides_hook_asks_only_about_a_push(with_rules):
    commands = calls(call("bash", command="echo git status"), call("bash", command="echo git push"))

    async with with_rules.agent([commands, {"text": "Done."}]) as agent:
        await ask(agent)

    [question] = logged(agent.session, "approval/asked")
    assert question["arguments"] == {"command": "echo git push"}
    assert question["reason"] == "this command publishes commits"
    assert results(agent.session)[1][0] == "APPROVAL_UNAVAILABLE"


def table(title, *columns):
    """The rows of the events page's tables that have these columns, under a heading."""
    section = EVENTS.read_text().partition(f"# {title}\n")[2].partition("\n## ")[0]
    rows = []
    for text in re.findall(r"(?:^\|.*\n)+", section, re.MULTILINE):
        head, _, *body = (line.strip("|").split("|") for line in text.splitlines())
        names = [name.strip() for name in head]
        if set(columns) <= set(names):
            rows += [[row[names.index(column)].strip() for column in columns] for row in body]
    return rows


def fields_by_type(column):
    rows = table("What the model sees", "Type", column)
    return {kind.strip("`"): set(re.findall(r"`(\w+)`", fields)) for kind, fields in rows}


def test_the_events_page_has_the_types_and_required_fields_of_the_code_and_the_schema():
    schema = json.loads((REPOSITORY / "schemas/session-event.schema.json").read_text())
    choices = [choice["properties"] for choice in schema["anyOf"] if "properties" in choice]
    in_schema = {choice["type"]["const"]: set(choice["data"]["required"]) for choice in choices}

    assert fields_by_type("Required") == REQUIRED_FIELDS == in_schema
    assert {key.strip("`") for [key] in table("An event", "Key")} == set(schema["properties"])


def test_the_events_page_has_the_headers_fields():
    present = {name.strip("`"): when for name, when in table("The header", "Field", "Present")}

    always = dict.fromkeys(Header.__required_keys__, "always")
    assert present == always | dict.fromkeys(Header.__optional_keys__, "optional")


@pytest.mark.anyio
async def test_a_real_turn_has_the_order_and_only_the_fields_that_the_events_page_gives(project):
    async with project.agent([calls(call("glob", pattern="*")), {"text": "Done."}]) as agent:
        await ask(agent)

    [outline] = blocks(EVENTS, "text")
    types = " ".join(event.type for event in agent.session.events)
    chunks_once = re.sub(r"(assistant/chunk )+", r"\1", types)
    assert chunks_once.split() == re.findall(r"\S+/\S+", outline)
    other = fields_by_type("Other")
    for event in agent.session.events:
        assert event.data.keys() - REQUIRED_FIELDS[event.type] <= other[event.type]


def names_taken_from_tackroom(source):
    """Each module and name that a file imports, or reads from a module that it imports."""
    nodes = list(ast.walk(ast.parse(source.read_bytes())))
    modules = {}
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("tackroom."):
            for alias in node.names:
                found = pkgutil.resolve_name(f"{node.module}.{alias.name}")
                if inspect.ismodule(found):
                    modules[alias.asname or alias.name] = found
                else:
                    yield importlib.import_module(node.module), alias.name
    for node in nodes:
        match node:
            case ast.Attribute(value=ast.Name(id=name)) if name in modules:
                yield modules[name], node.attr


def test_bundles_import_only_names_that_are_kept_and_each_of_those_exists():
    for source in (REPOSITORY / "bundles").rglob("*.py"):
        for module, name in names_taken_from_tackroom(source):
            assert name in module.__all__, source
            assert all(hasattr(module, kept) for kept in module.__all__)
