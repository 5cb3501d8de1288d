"""The field in which the user types, with its history and its completions."""

import logging
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Mapping
from pathlib import Path

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.history import FileHistory
from prompt_toolkit.widgets import SearchToolbar, TextArea

log = logging.getLogger("tackroom")

CommandNames = Callable[[], Awaitable[Mapping[str, str]]]  # Each `/name`, with what it does.


class _History(FileHistory):
    """Readable by its owner alone. A file that cannot be used costs a warning, not the message."""

    def load_history_strings(self) -> Iterable[str]:
        try:
            return super().load_history_strings()
        except OSError as error:
            log.warning("the input history cannot be read: %s", error)
            return ()

    def store_string(self, string: str) -> None:
        try:
            path = Path(str(self.filename))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o600)
            super().store_string(string)
        except (OSError, UnicodeError) as error:
            log.warning("the input history cannot be written: %s", error)


class _Commands(Completer):
    def __init__(self, commands: CommandNames) -> None:
        self._commands = commands

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterable[Completion]:
        return ()  # A running application asks only the method below.

    async def get_completions_async(
        self, document: Document, event: CompleteEvent
    ) -> AsyncGenerator[Completion, None]:
        if not document.text.startswith("/") or " " in document.text:
            return
        for name, about in (await self._commands()).items():
            if name.startswith(document.text):
                yield Completion(name, -document.cursor_position, display_meta=about)


def editor(
    history: Path | None,
    commands: CommandNames,
    search: SearchToolbar,
    prompt: Callable[[], StyleAndTextTuples],
) -> TextArea:
    return TextArea(
        history=_History(history) if history else None,
        completer=_Commands(commands),
        search_field=search,
        get_line_prefix=lambda line, wraps: "  " if line or wraps else prompt(),
        dont_extend_height=True,
    )
