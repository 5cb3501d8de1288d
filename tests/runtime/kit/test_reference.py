"""The kit's reference page."""

import importlib
import pkgutil
import re

import pytest

from support import REPOSITORY, ask, call, calls, results
from tackroom.runtime import kit

PAGE = (REPOSITORY / "docs/reference/kit.md").read_text()


@pytest.mark.parametrize("name", [found.name for found in pkgutil.iter_modules(kit.__path__)])
def test_the_page_names_all_that_a_module_exports(name):
    exported = importlib.import_module(f"{kit.__name__}.{name}").__all__
    assert [each for each in [name, *exported] if not re.search(rf"\b{each}\b", PAGE)] == []


@pytest.mark.anyio
async def test_its_tool_runs_a_command_and_its_fold_shows_the_turn(project):
    tool, fold = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    project.plugin("sh", tool, requires={"tools": {}, "sandbox": {}})
    command = "yes | head -c 5000; exit 2"
    async with project.agent([calls(call("sh", command=command)), {"text": "Done."}]) as agent:
        await ask(agent)

    half = "y\n" * 1000
    shown = f"{half}\n[1000 bytes are left out]\n{half}[exit code 2]"
    assert results(agent.session) == [(None, shown)]
    names = {}
    exec(fold, names)
    lines = ["user: Go.", f"call: sh {command}", "model: Done."]
    assert list(names["lines_of"](agent.session)) == lines
