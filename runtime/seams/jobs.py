"""The service `jobs`, as a tool sees it when it hands over work to run in the background."""

from collections.abc import Awaitable, Callable
from typing import Literal, NamedTuple, Protocol

from .tools import Call

__all__ = ["JobEnd", "Jobs", "Work"]


class JobEnd(NamedTuple):
    """`detail` is one short line for the model, such as "exit code 1"."""

    state: Literal["completed", "failed"]
    detail: str = ""


# Is given a function that takes output as it comes. The provider bounds what it keeps of that.
Work = Callable[[Callable[[str], None]], Awaitable[JobEnd]]


class Jobs(Protocol):
    def start(self, call: Call, kind: str, label: str, work: Work) -> str:
        """Run `work` in a task that belongs to the call's agent, and return the id `<kind>-N`.

        Killing the job, or closing the agent, cancels the task and awaits it. If `work` raises,
        the job has `failed`. This raises `TackroomError`, and never calls `work`, if the agent
        has too many live jobs or lacks the tools to collect one.
        """
