"""The documentation's links lead somewhere, and its public API is the real one."""

import importlib
import re
import subprocess
import sys

import pytest

from support import REPOSITORY

README = REPOSITORY / "README.md"
DOCS = REPOSITORY / "docs"
INDEX = DOCS / "README.md"
PAGES = sorted(DOCS.rglob("*.md"))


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
    blocks = re.findall(
        r"```python\n(.*?)```", (REPOSITORY / "docs/reference/sdk.md").read_text(), re.DOTALL
    )
    run = [sys.executable, "-c", "\n".join(blocks)]
    said = subprocess.run(
        run, cwd=project.workspace, capture_output=True, text=True, check=True
    ).stdout
    assert "turn/end" in said
    assert "field model.config.model deepseek-flash -> deepseek-v4-pro" in said


def test_the_plugin_guides_example_compiles_and_boots(project, serve):
    page = (REPOSITORY / "docs/guide/writing-plugins.md").read_text()
    project.write(
        "acme/bundle.yml",
        re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1].replace("jira>=3", "httpx"),
    )
    project.write("acme/tickets.py", re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    server = serve([{"text": "Ready."}])
    project.profile("base", "headless", {"path": "acme"})
    project.patch(
        f"- insert: [{{id: t, name: acme/tickets, config: {{url: '{server.base_url}'}}}}]"
    )
    project.run("Hello")
    assert "ticket_search" in [
        tool["function"]["name"] for tool in server.records[0]["body"]["tools"]
    ]


def test_bundles_import_only_names_that_are_kept_and_each_of_those_exists():
    statement = r"^ *from (tackroom\.[\w.]+) import (\([^)]*\)|.*)"
    for source in (REPOSITORY / "bundles").rglob("*.py"):
        for name, imported in re.findall(statement, source.read_text(), re.MULTILINE):
            module = importlib.import_module(name)
            assert set(re.findall(r"(?<!as )\b(?!as\b)\w+", imported)) <= set(module.__all__), (
                source
            )
            assert all(hasattr(module, kept) for kept in module.__all__)
