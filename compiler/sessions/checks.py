"""One line of what `doctor` reports."""

from typing import Literal, NamedTuple

from tackroom.runtime import TackroomError


class Check(NamedTuple):
    name: str
    status: Literal["passed", "warning", "failed"]
    detail: str
    code: str | None = None
    remedy: str | None = None

    @classmethod
    def of(cls, name: str, error: TackroomError, subject: str = "") -> "Check":
        detail = f"{subject}: {error.message}" if subject else error.message
        return cls(name, "failed", detail, error.code, error.hint)
