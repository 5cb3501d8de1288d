"""The one exception that reaches users as a message instead of a traceback."""


class TackroomError(Exception):
    """A fault with a stable `code`, and a `hint` that gives the way out.

    A tool that raises one gives the model an error result with that code.
    """

    def __init__(self, code: str, message: str, hint: str | None = None) -> None:
        super().__init__(code, message, hint)
        self.code, self.message, self.hint = code, message, hint

    def __str__(self) -> str:
        return f"{self.message}; {self.hint}" if self.hint else self.message
