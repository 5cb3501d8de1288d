"""The tool `bash`."""

import asyncio
import codecs
import re
import shutil
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Any

import attrs

from tackroom.runtime import JsonObject, Scope, TackroomError, plugin, stop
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
OUTPUT = parameters(
    {
        "output": {"type": "string"},
        "exitCode": {"type": ["integer", "null"]},
        "signal": {"type": ["string", "null"]},
        "timedOut": {"type": "boolean"},
    },
    {"outputFile": {"type": "string"}, "jobId": {"type": "string"}},
)

# Nobody is there to page through output, or to type a password.
UNATTENDED = {"TERM": "dumb", "PAGER": "cat", "GIT_PAGER": "cat", "GIT_TERMINAL_PROMPT": "0"}
# Even a closed pipe would make ripgrep and its like search their input instead of the folder.
NO_INPUT = ("/bin/sh", "-c", 'exec "$@" </dev/null', "sh")
DENIAL = re.compile("Read-only file system|Permission denied|Invalid cross-device link", re.I)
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
        command, workdir = arguments["command"], locate(session, arguments.get("workdir", ""))
        if "\0" in command:
            raise TackroomError("INVALID_ARGS", "a command cannot hold a NUL character")
        if not workdir.is_dir():
            raise TackroomError("FS_NOT_FOUND", f"the workdir {workdir} is not a folder")
        mode = await sandbox.grant(call)
        confined = mode != "danger-full-access"
        gaps = (await sandbox.enforcement()).gaps if confined else ()
        # For the log and the user. What the model sees does not depend on the machine.
        partial = {"partialSandbox": gaps} if gaps else {}

        def start() -> AbstractAsyncContextManager[Process]:
            argv = [*NO_INPUT, shutil.which("bash") or "/bin/sh", "-c", command]
            env = sandbox.environment() | UNATTENDED
            return sandbox.spawn(session, argv, mode=mode, cwd=workdir, env=env, merge_stderr=True)

        if jobs and arguments.get("run_in_background"):
            job = jobs.start(call, "bash", command, lambda emit: _background(start, emit))
            value = {"output": "", "exitCode": None, "signal": None, "timedOut": False}
            return Result(f"Started the job {job}.", {**value, "jobId": job}, meta=partial)

        limit = min(arguments.get("timeout_ms", config.timeout_ms), config.max_timeout_ms)
        ended = await _foreground(start, Capture(spill, NOTES_BYTES), limit / 1000)
        lines = [ended["output"].removesuffix("\n")] if ended["output"] else []
        if ended["timedOut"]:
            lines.append(f"[timed out after {limit} ms]")
        if ended["exitCode"] != 0:
            lines.append(f"[{_status(ended['exitCode'], ended['signal'])}]")
        if confined and ended["exitCode"] and DENIAL.search(ended["output"]):
            lines.append(
                f"[if the {mode} sandbox stopped a write that the task needs, repeat the call "
                "with sandbox_permissions and justification]"
            )
        meta = {key: fact for key, fact in ended.items() if key != "output"}
        return Result("\n".join(lines) or "[no output]", ended, meta={**meta, **partial})

    limits = f"By default {config.timeout_ms}, and at most {config.max_timeout_ms}."
    options = {"timeout_ms": {"type": "integer", "minimum": 1, "description": limits}, **OPTIONS}
    tool = Tool(
        name="bash",
        description=DESCRIPTION,
        parameters=parameters(COMMAND, {**options, **BACKGROUND} if jobs else options),
        output=OUTPUT,
        run=run,
    )
    scope.get("tools", Tools).register(scope, tool)


async def _foreground(start: Start, capture: Capture, seconds: float) -> JsonObject:
    async with start() as process:
        reading, timed_out = asyncio.create_task(capture.drain(process.stdout)), False
        try:
            try:
                async with asyncio.timeout(seconds):
                    ended = await process.wait()
            except TimeoutError:
                ended, timed_out = await process.stop(), True
            # Bounded, since a process that is not ours to end may have been handed the pipe.
            await asyncio.wait([reading], timeout=5)
        finally:
            await stop(reading)
    value: dict[str, Any] = {"output": capture.text(), "timedOut": timed_out}
    value |= {"exitCode": ended.code, "signal": ended.signal}
    return value | {"outputFile": capture.path} if capture.path else value


async def _background(start: Start, emit: Callable[[str], None]) -> JobEnd:
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    async with start() as process:
        while chunk := await process.stdout.read(2**16):
            emit(decoder.decode(chunk))
        if rest := decoder.decode(b"", final=True):
            emit(rest)
        return JobEnd("completed", _status(*await process.wait()))


def _status(code: int | None, signal: str | None) -> str:
    return f"ended by {signal}" if signal else f"exit code {code}"
