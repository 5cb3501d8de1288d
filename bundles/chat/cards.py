"""How messages, tool calls, diffs and questions look."""

import json
from collections.abc import Iterable

from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from tackroom.runtime import JsonObject, printable
from tackroom.runtime.session import text_of

# The argument that says most about a call, by preference.
SUBJECTS = ("command", "pattern", "file_path", "url", "query", "description", "name")
DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan", "\\": "dim"}


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style, overflow="fold")


def clip(text: str, width: int = 200) -> str:
    """The start of some text, on one line."""
    line = " ".join(text[: width * 2].split())
    return line if len(line) <= width and len(text) <= width * 2 else line[: width - 1] + "…"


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


def call_line(call: JsonObject, colour: str) -> RenderableType:
    """One line for a `tool/call`, whose arguments may not be JSON."""
    subject = call["arguments"]
    try:
        given = json.loads(subject)
        subject = next(given[key] for key in SUBJECTS if isinstance(given.get(key), str))
    except (ValueError, AttributeError, StopIteration, RecursionError):
        pass
    line = Text.assemble(plain(clip(call["name"]), "bold"), " ", plain(clip(subject)))
    return columns([("●", line)], colour)


def outcome(call: JsonObject, result: JsonObject, most: int) -> RenderableType:
    """A call with its `tool/result`: the diff if there is one, else the first lines."""
    meta = result.get("meta", {})
    colour = "red" if "error" in result else "yellow" if meta.get("exitCode") else "green"
    if isinstance(diff := meta.get("diff"), str) and diff:
        lines = diff.removesuffix("\n").split("\n")
        lines = lines[2:] if lines[0].startswith("--- ") else lines
        shown = [plain(line, DIFF_STYLES.get(line[:1], "")) for line in lines]
    else:
        lines = text_of(result["message"]["content"]).rstrip().split("\n")
        style, width = ("red", 1000) if "error" in result else ("dim", 200)
        shown = [plain(line[:width] + "…" * (len(line) > width), style) for line in lines[:most]]
        if len(lines) > most:
            status = f", exit code {meta['exitCode']}" if meta.get("exitCode") else ""
            shown.append(
                plain(f"… {len(lines) - most:,} more of {len(lines):,} lines{status}", "dim")
            )
    return Group(call_line(call, colour), columns([("  └", Group(*shown))], "dim"))


def question(asked: JsonObject) -> RenderableType:
    """An `approval/asked`, with all of every argument."""
    parts: list[RenderableType] = []
    for name, value in asked["arguments"].items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
        parts += [plain(f"{name}:".replace("\n", "\\n"), "cyan"), columns([(" ", plain(text))], "")]
    parts.append(plain(asked.get("reason", ""), "dim"))
    title = plain(f"{asked['toolName']} needs your approval", "bold")
    return Panel(Group(*parts), title=title, title_align="left", border_style="yellow")
