"""The service `jobs`, to which a tool hands work that is to run in the background."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Literal, NamedTuple, Protocol

from ..session import Session
from .tools import Call

__all__ = ["JobEnd", "JobState", "JobStatus", "Jobs", "Work"]

JobState = Literal["running", "stopping", "completed", "killed", "failed"]


class JobEnd(NamedTuple):
    """`detail` is one short line for the model, such as "exit code 1"."""

    state: Literal["completed", "failed"]
    detail: str = ""


class JobStatus(NamedTuple):
    id: str
    label: str
    state: JobState
    detail: str = ""


# A job's work. Its argument is a function to call with each piece of output. The provider keeps
# only a bounded amount of that output.
Work = Callable[[Callable[[str], None]], Awaitable[JobEnd]]


class Jobs(Protocol):
    """A session reaches only its own jobs. Any other id raises `JOB_NOT_FOUND`.

    An agent gets one notice when its job ends, unless `read` or `kill` has already told it so.
    """

    def start(self, call: Call, kind: str, label: str, work: Work) -> str:
        """Run `work` in a task that belongs to the call's agent, and return the id `<kind>-N`.

        Killing the job, or closing the agent, cancels the task and awaits it. If `work` raises,
        the job has `failed`. This raises `TackroomError`, and never calls `work`, if the agent
        has too many live jobs or lacks the tools to collect one.
        """

    def list(self, session: Session) -> Sequence[JobStatus]:
        """The session's jobs, oldest first."""

    async def read(self, session: Session, job_id: str, wait: float = 0) -> tuple[JobStatus, str]:
        """Wait at most `wait` seconds for a job's end, and take the output that is new."""

    async def kill(self, session: Session, job_id: str) -> JobStatus:
        """Stop a job, and return once it has ended. One that had ended keeps its state."""
