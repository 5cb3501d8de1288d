import re
from pathlib import Path

import pytest

TEXT = "start" + "€" * 40_000 + "end"


@pytest.fixture(autouse=True)
def chatty_tool(project, drive):
    source = """
        from tackroom.runtime import plugin
        from tackroom.runtime.seams.tools import Tool, Tools

        @plugin
        async def apply(config: object, scope):
            async def run(call):
                return "start" + "€" * 40_000 + "end"

            tool = Tool(name="chat", description="", parameters={"type": "object"}, run=run)
            scope.get("tools", Tools).register(scope, tool)
    """
    project.plugin("chatty", source, requires={"tools": {}})


async def test_a_long_result_is_saved_privately_and_shown_by_its_ends(drive):
    async with drive() as use:
        code, text = await use("chat")

    assert code is None and 49_000 < len(text.encode()) <= 50_000
    head, path, tail = re.fullmatch(r"(.*)\n\[.* are in (.*);.*\]\n(.*)", text).groups()
    assert TEXT.startswith(head) and TEXT.endswith(tail) and use.last.value == TEXT
    assert Path(path).read_text(encoding="utf-8") == TEXT
    assert [p.stat().st_mode & 0o777 for p in (Path(path), Path(path).parent)] == [0o600, 0o700]


async def test_a_result_that_cannot_be_saved_stays_inline(project, use):
    (project.home / "spill").write_text("in the way")

    assert await use("chat") == (None, TEXT)
