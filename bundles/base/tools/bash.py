"""The tool `bash`."""

import codecs
import os
import shutil
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager

import attrs

from tackroom.runtime import Scope, TackroomError, plugin
from tackroom.runtime.kit.command import (
    OUTPUT_FIELDS,
    UNATTENDED,
    Command,
    command_title,
    exit_status,
)
from tackroom.runtime.kit.process import read_into, run_to_end
from tackroom.runtime.seams.jobs import JobEnd, Jobs
from tackroom.runtime.seams.sandbox import ESCALATION, Process, Sandbox
from tackroom.runtime.seams.spill import Spill
from tackroom.runtime.seams.tools import Call, Result, Tool, Tools

from .capture import Capture
from .files import locate, parameters

DESCRIPTION = (
    "Run a command in a new bash shell, with no input. Output and errors come back together. "
    "Nothing carries over between calls, and whatever the command leaves running is ended."
)
COMMAND = {"command": {"type": "string", "minLength": 1}}
OPTIONS = {
    "description": {"type": "string", "description": "A few words for the user on what it does."},
    "workdir": {"type": "string", "description": "Where to run. By default, the workspace."},
    **ESCALATION,
}
BACKGROUND = {
    "run_in_background": {
        "type": "boolean",
        "description": "Return a job's id at once. A job has no time limit.",
    }
}
OUTPUT = parameters(OUTPUT_FIELDS, {"outputFile": {"type": "string"}, "jobId": {"type": "string"}})

# Even a closed pipe would make ripgrep and its like search their input instead of the folder.
NO_INPUT = ("/bin/sh", "-c", 'exec "$@" </dev/null', "sh")
NO_SHELL = (
    "the command did not run, because this system has no POSIX shell, and no approval changes that",
    "use the file tools; on Windows, the user can run tackroom inside WSL",
)
NOTES_BYTES = 500

Start = Callable[[], AbstractAsyncContextManager[Process]]


@attrs.frozen(kw_only=True)
class Config:
    timeout_ms: int
    max_timeout_ms: int


@plugin
async def apply(config: Config, scope: Scope) -> None:
    sandbox = scope.get("sandbox", Sandbox)
    spill, jobs = scope.find("spill", Spill), scope.find("jobs", Jobs)

    async def run(call: Call) -> Result:
        session, arguments = call.agent.session, call.arguments
        if os.name != "posix" or not os.path.exists("/bin/sh"):
            raise TackroomError("SHELL_UNAVAILABLE", *NO_SHELL)
        workdir = locate(session, arguments.get("workdir", ""))
        if not workdir.is_dir():
            raise TackroomError("FS_NOT_FOUND", f"the workdir {workdir} is not a folder")
        command = await Command.grant(
            call, sandbox, timeout_ms=config.timeout_ms, max_timeout_ms=config.max_timeout_ms
        )

        def start() -> AbstractAsyncContextManager[Process]:
            argv = [*NO_INPUT, shutil.which("bash") or "/bin/sh", "-c", command.text]
            env = {**sandbox.environment(), **UNATTENDED}
            return sandbox.spawn(
                session, argv, mode=command.mode, cwd=workdir, env=env, merge_stderr=True
            )

        if jobs and arguments.get("run_in_background"):
            job = jobs.start(call, "bash", command.text, lambda emit: _background(start, emit))
            value = {"output": "", "exitCode": None, "signal": None, "timedOut": False}
            return Result(f"Started the job {job}.", {**value, "jobId": job}, meta=command.meta)

        capture = Capture(spill, NOTES_BYTES)
        async with start() as process:
            reader = capture.drain(process.stdout)
            ending = await run_to_end(process, reader, seconds=command.timeout_ms / 1000)
        facts = {"outputFile": capture.path} if capture.path else {}
        return command.result(capture.text(), ending, facts=facts)

    limits = f"By default {config.timeout_ms}, and at most {config.max_timeout_ms}."
    options = {"timeout_ms": {"type": "integer", "minimum": 1, "description": limits}, **OPTIONS}
    tool = Tool(
        name="bash",
        description=DESCRIPTION,
        parameters=parameters(COMMAND, {**options, **BACKGROUND} if jobs else options),
        output=OUTPUT,
        run=run,
        title=command_title,
    )
    scope.get("tools", Tools).register(scope, tool)


async def _background(start: Start, emit: Callable[[str], None]) -> JobEnd:
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    async with start() as process:
        await read_into(process.stdout, lambda data: emit(decoder.decode(data)))
        if rest := decoder.decode(b"", final=True):
            emit(rest)
        return JobEnd("completed", exit_status(await process.wait()))
