"""The terminal: finished output scrolls away above a small area that is redrawn."""

import asyncio
import contextlib
import io
import sys
import termios
import time
from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Protocol

from prompt_toolkit.application import Application
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition, has_completions, has_focus
from prompt_toolkit.formatted_text import ANSI, AnyFormattedText, StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import FormattedTextControl, HSplit, Layout, Window
from prompt_toolkit.layout.containers import AnyContainer, ConditionalContainer
from prompt_toolkit.layout.menus import CompletionsMenu
from prompt_toolkit.output.vt100 import Vt100_Output
from prompt_toolkit.styles import Style
from prompt_toolkit.widgets import SearchToolbar

from tackroom.runtime import printable
from tackroom.runtime.kit.output import one_line

from . import cards
from .editor import CommandNames, editor
from .markdown import Piece
from .painter import Painter

QUIET_SECONDS = 0.5  # A question waits until the keyboard has been still for this long.
SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
STYLE = Style.from_dict(
    {"faint": "ansibrightblack", "prompt": "bold ansicyan", "question": "bold ansiyellow"}
)


class View(Protocol):
    """What the redrawn area shows."""

    def unfinished(self) -> Iterable[Piece]: ...
    def activity(self) -> str | None: ...
    def facts(self) -> Iterable[str]: ...
    def interrupt(self) -> bool:
        """Stop whatever runs, and say whether anything did."""


class _Question:
    def __init__(self, card: Piece, text: str) -> None:
        self.card, self.text = card, text
        self.answer: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self.draft: Document | None = None  # What was being typed, once the question has the field.


class _Stray(io.TextIOBase):
    """Takes what plugins and the host print, which would otherwise tear the drawing."""

    def __init__(self, show: Callable[[Piece], None]) -> None:
        self._show, self._held = show, ""

    def write(self, text: str) -> int:
        lines, _, self._held = (self._held + text).rpartition("\n")
        if lines:
            self._show(Piece(cards.plain(lines, "yellow")))
        return len(text)


class Screen:
    """`lines` receives what the user sends."""

    def __init__(self, view: View, history: Path | None, commands: CommandNames) -> None:
        self.lines: asyncio.Queue[str] = asyncio.Queue()
        self._view, self._painter = view, Painter()
        self._finished: deque[Piece] = deque()
        self._unfinished, self._stale = ANSI(""), True
        self._question: _Question | None = None
        self._last_key, self._leaving = 0.0, False
        search = SearchToolbar()
        self._field = editor(history, commands, search, self._prompt)
        rows: list[AnyContainer] = [
            _text(lambda: self._unfinished),
            ConditionalContainer(_text(self._activity), Condition(lambda: bool(self._activity()))),
            Window(height=1, char="─", style="class:faint"),
            self._field,
            search,
            CompletionsMenu(max_height=10),
            Window(height=1, char="─", style="class:faint"),
            ConditionalContainer(_text(self._footer), ~has_completions),
        ]
        output = Vt100_Output.from_pty(sys.stdout, enable_bell=False)
        output.enable_cpr = False  # The area is as high as its content, wherever the cursor is.
        self._app: Application[None] = Application(
            Layout(HSplit(rows), self._field),
            style=STYLE,
            key_bindings=self._keys(),
            erase_when_done=True,
            min_redraw_interval=0.04,
            before_render=self._before_frame,
            output=output,
        )
        self._app.key_processor.before_key_press += self._key_pressed

    async def run(self) -> None:
        """Draw and read keys until the user leaves."""

        def start() -> None:
            self._app.create_background_task(self._tick())

        stray = _Stray(self.show)
        with (
            contextlib.redirect_stdout(stray),
            contextlib.redirect_stderr(stray),
            contextlib.suppress(EOFError),
        ):
            await self._app.run_async(start, set_exception_handler=False, handle_sigint=False)

    def leave(self) -> None:
        if self._app.is_running and not self._app.is_done:
            self._app.exit()

    def show(self, piece: Piece) -> None:
        """Add to the scrollback, with the next frame. Any thread may call this."""
        self._finished.append(piece)
        self.refresh()

    def refresh(self) -> None:
        self._stale = True
        self._app.invalidate()

    def flush(self) -> None:
        """Write what `show` has gathered."""
        pieces = [self._finished.popleft() for _ in range(len(self._finished))]
        output = self._app.output
        output.write_raw(self._painter.paint(pieces, output.get_size().columns))
        output.flush()

    async def confirm(self, card: Piece, text: str) -> bool:
        """Ask for a yes or a no. Only keys pressed after the question is drawn can give one."""
        question = self._question = _Question(card, text)
        self.refresh()
        try:
            return await question.answer
        finally:
            self._question = None
            if question.draft is not None:
                self._field.buffer.reset(question.draft)
            self.refresh()

    def _asking(self) -> _Question | None:
        question = self._question
        return question if question and question.draft is not None else None

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(0.1)
            if self._question or self._view.activity():
                self._app.invalidate()

    def _before_frame(self, app: Application[None]) -> None:
        quiet = time.monotonic() - self._last_key > QUIET_SECONDS and not app.layout.is_searching
        opening = self._question if quiet and not self._asking() else None
        if opening:
            opening.draft = self._field.document
            self._field.buffer.reset()
            self.show(opening.card)
        # Not `run_in_terminal`: it leaves raw mode, and a Ctrl-C just then would end the process.
        if self._finished:
            app.renderer.erase()
            self.flush()
        if opening:
            termios.tcflush(app.input.fileno(), termios.TCIFLUSH)  # Pressed, but not yet read.
        if self._stale:
            self._stale, size = False, app.output.get_size()
            pieces = () if self._asking() else self._view.unfinished()
            text = self._painter.paint(pieces, size.columns, max(1, size.rows - 8))
            self._unfinished = ANSI(text)

    def _key_pressed(self, _: object) -> None:
        self._last_key = time.monotonic()
        self._leaving = self._leaving and not self._field.text

    def _prompt(self) -> StyleAndTextTuples:
        if question := self._asking():
            return [("class:question", f"{question.text} [y/n] ")]
        return [("class:prompt", "> ")]

    def _activity(self) -> StyleAndTextTuples:
        doing = "A question will appear when you pause" if self._question else self._view.activity()
        if self._asking() or not doing:
            return []
        spinner = SPINNER[int(time.monotonic() * 10) % len(SPINNER)]
        return [("class:prompt", spinner), ("", f" {doing}"), ("class:faint", " · Ctrl-C cancels")]

    def _footer(self) -> StyleAndTextTuples:
        if self._asking():
            text = "y and Enter allows this one call · n rejects it · Ctrl-C cancels the turn"
        elif self._leaving:
            text = "Ctrl-C again, or Ctrl-D, leaves"
        else:
            text = " · ".join(self._view.facts()) or "/help lists commands and keys"
        return [("class:faint", printable(one_line(text, self._app.output.get_size().columns - 1)))]

    def _enter(self, event: KeyPressEvent) -> None:
        buffer, self._leaving = self._field.buffer, False
        text = buffer.text
        if question := self._asking():
            word = text.strip().lower()
            if word in ("y", "yes", "n", "no") and not question.answer.done():
                question.answer.set_result(word.startswith("y"))
            buffer.reset()
        elif text.strip():
            buffer.reset(append_to_history=True)
            self.lines.put_nowait(text)

    def _control_c(self, event: KeyPressEvent) -> None:
        if self._view.interrupt():
            return
        if self._field.text:
            self._field.buffer.reset()
        elif self._leaving:
            self.leave()
        else:
            self._leaving = True

    def _keys(self) -> KeyBindings:
        keys, typing = KeyBindings(), has_focus(self._field)
        empty = Condition(lambda: not self._field.text)
        keys.add("enter", filter=typing)(self._enter)
        keys.add("c-c", filter=typing)(self._control_c)
        keys.add("c-d", filter=typing & empty)(lambda event: self.leave())
        keys.add("c-z")(lambda event: event.app.suspend_to_background())
        for newline in (("c-j",), ("escape", "enter")):
            keys.add(*newline, filter=typing)(lambda event: event.current_buffer.insert_text("\n"))
        return keys


def _text(content: Callable[[], AnyFormattedText]) -> Window:
    return Window(FormattedTextControl(content), dont_extend_height=True)
