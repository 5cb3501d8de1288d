"""How messages, tool calls, diffs and questions look."""

import json
from collections.abc import Iterable

from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from tackroom.runtime import JsonObject, printable
from tackroom.runtime.kit.output import one_line
from tackroom.runtime.kit.transcript import CallEnded, CallStarted

LINE_WIDTH = 200
DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan", "\\": "dim"}


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style, overflow="fold")


def columns(rows: Iterable[tuple[str, RenderableType]], style: str, gap: int = 1) -> Table:
    """Labels on the left. What stands on the right wraps there, so it cannot pass for a label."""
    table = Table.grid(padding=(0, gap, 0, 0))
    table.add_column(overflow="fold")
    table.add_column(overflow="fold", ratio=1)
    table.expand = True
    for label, content in rows:
        table.add_row(plain(label, style), content)
    return table


def said(text: str) -> RenderableType:
    return columns([(">", plain(text, "bold"))], "bold cyan")


def failed(code: str, message: str) -> RenderableType:
    return Text.assemble(plain(f"error[{code}]: ", "bold red"), plain(message), overflow="fold")


def call_line(call: CallStarted, colour: str) -> RenderableType:
    name, subject = one_line(call.name, LINE_WIDTH), one_line(call.title.subject, LINE_WIDTH)
    return columns([("●", Text.assemble(plain(name, "bold"), " ", plain(subject)))], colour)


def finished_call(call: CallStarted, result: CallEnded, max_lines: int) -> RenderableType:
    """A call with its result: the diff if there is one, else the first lines."""
    diff = result.meta.get("diff")
    shown = _diff(diff) if isinstance(diff, str) and diff else _first_lines(result, max_lines)
    colour = "green"
    if result.error:
        colour = "red"
    elif result.meta.get("exitCode"):
        colour = "yellow"
    return Group(call_line(call, colour), columns([("  └", Group(*shown))], "dim"))


def _diff(diff: str) -> list[Text]:
    lines = diff.removesuffix("\n").split("\n")
    if lines[0].startswith("--- "):
        lines = lines[2:]
    return [plain(line, DIFF_STYLES.get(line[:1], "")) for line in lines]


def _first_lines(result: CallEnded, max_lines: int) -> list[Text]:
    lines = result.text.rstrip().split("\n")
    style, width = ("red", 1000) if result.error else ("dim", LINE_WIDTH)
    shown = [
        plain(line if len(line) <= width else line[:width] + "…", style)
        for line in lines[:max_lines]
    ]
    if len(lines) > max_lines:
        code = result.meta.get("exitCode")
        status = f", exit code {code}" if code else ""
        hidden = len(lines) - max_lines
        shown.append(plain(f"… {hidden:,} more of {len(lines):,} lines{status}", "dim"))
    return shown


def question(asked: JsonObject) -> RenderableType:
    """An `approval/asked`, with all of every argument."""
    parts: list[RenderableType] = []
    for name, value in asked["arguments"].items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
        parts += [plain(f"{name}:".replace("\n", "\\n"), "cyan"), columns([(" ", plain(text))], "")]
    parts.append(plain(asked.get("reason", ""), "dim"))
    title = plain(f"{asked['toolName']} needs your approval", "bold")
    return Panel(Group(*parts), title=title, title_align="left", border_style="yellow")
