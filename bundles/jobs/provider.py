"""The service `jobs`, and the notices that tell an agent of a job's end."""

import asyncio
import contextlib
from collections.abc import Sequence

import attrs

from tackroom.runtime import Scope, TackroomError, plugin
from tackroom.runtime.kit.output import one_line
from tackroom.runtime.seams.agents import Agent
from tackroom.runtime.seams.jobs import JobStatus, Work
from tackroom.runtime.seams.tools import Call, Tools
from tackroom.runtime.session import Session, user_message

from .job import Job, line_of

TOOLS = ("job_output", "job_list", "job_kill")
LABEL_CHARACTERS = 120


@attrs.frozen(kw_only=True)
class Config:
    max_live: int
    max_wakes: int
    max_unread: int


class LocalJobs:
    def __init__(self, config: Config, scope: Scope) -> None:
        self._config, self._scope = config, scope
        self._tools = scope.get("tools", Tools)
        self._jobs: dict[Session, dict[str, Job]] = {}

    def start(self, call: Call, kind: str, label: str, work: Work) -> str:
        agent, session = call.agent, call.agent.session
        self._admit(agent)
        jobs = self._jobs_of(agent)
        # Numbers go on from the log, so that an id from before a restart never names a new job.
        last = session.latest("job/started")
        number = last.data["number"] + 1 if last else 1
        status = JobStatus(f"{kind}-{number}", one_line(label, LABEL_CHARACTERS), "running")
        job = Job(status, self._config.max_unread, lambda ended: self._notify(agent, ended))
        job.start(work, (self._scope, agent.scope))
        jobs[status.id] = job
        session.append("job/started", {"id": status.id, "number": number, "callId": call.id})
        return status.id

    def list(self, session: Session) -> Sequence[JobStatus]:
        return [job.status for job in self._jobs.get(session, {}).values()]

    async def read(self, session: Session, job_id: str, wait: float = 0) -> tuple[JobStatus, str]:
        job = self._find(session, job_id)
        with job.reading(), contextlib.suppress(TimeoutError):
            async with asyncio.timeout(wait):
                await job.ended.wait()
        return job.status, job.take_output()

    async def kill(self, session: Session, job_id: str) -> JobStatus:
        job = self._find(session, job_id)
        with job.reading():
            await job.stop()
        return job.status

    def _admit(self, agent: Agent) -> None:
        available = self._tools.available(agent.scope)
        if lacking := ", ".join(name for name in TOOLS if name not in available):
            message = f"this agent cannot start a job, because it lacks {lacking}"
            raise TackroomError("JOBS_UNAVAILABLE", message, "leave out run_in_background")
        live = [job.id for job in self.list(agent.session) if job.state in ("running", "stopping")]
        if len(live) >= self._config.max_live:
            message = f"no more jobs can run beside {', '.join(live)}"
            raise TackroomError("JOB_LIMIT", message, "wait for one with job_output, or kill one")

    def _jobs_of(self, agent: Agent) -> dict[str, Job]:
        """The agent's table of jobs, which ends with the agent or with this row."""
        session = agent.session
        if session not in self._jobs:

            def drop() -> None:
                del self._jobs[session]
                with_agent.forget()
                with_row.forget()

            with_agent, with_row = agent.scope.effect(drop), self._scope.effect(drop)
            self._jobs[session] = {}
        return self._jobs[session]

    def _find(self, session: Session, job_id: str) -> Job:
        if job := self._jobs.get(session, {}).get(job_id):
            return job
        hint = "job_list shows its jobs, and none survives a restart"
        raise TackroomError("JOB_NOT_FOUND", f"this session has no job {job_id!r}", hint)

    def _notify(self, agent: Agent, status: JobStatus) -> None:
        text = f"A background job has ended ({status.label}).\n{line_of(status)}\n"
        text += "job_output gives what it wrote."
        may_wake = status.state != "killed" and _wakes(agent.session) < self._config.max_wakes
        if agent.status == "idle" and _ended_at_a_limit(agent.session):
            may_wake = False  # A new turn would have all of its tokens and time again.
        wakes = may_wake and agent.status == "idle"
        notice = user_message(text, plugin="jobs", jobId=status.id, woke=wakes)
        try:
            if wakes:
                agent.follow_up(notice)
            elif may_wake:
                agent.steer(notice)  # Unlike `inject`, this also reaches a turn that is closing.
            else:
                agent.inject(notice)
        except TackroomError as error:
            if error.code != "AGENT_CLOSED":
                raise


def _ended_at_a_limit(session: Session) -> bool:
    ending = session.latest("turn/end")
    failure = ending.data["reason"].get("failure", {}) if ending else {}
    return failure.get("code") in ("TOKEN_LIMIT", "TIME_LIMIT")


def _wakes(session: Session) -> int:
    """How many turns notices have started since the last human message."""
    count = 0
    for event in reversed(session.events):
        if event.type == "user/message":
            source = event.data["source"]
            if source["kind"] == "user":
                break
            if source.get("plugin") == "jobs" and source["woke"]:
                count += 1
    return count


@plugin
async def apply(config: Config, scope: Scope) -> None:
    scope.provide("jobs", LocalJobs(config, scope))
