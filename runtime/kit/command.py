"""For a tool that runs a shell command: what a call may do, and the result that it gets."""

import re
from collections.abc import Mapping, Sequence
from types import MappingProxyType

import attrs

from ..errors import TackroomError
from ..seams.approval import Mode
from ..seams.sandbox import Exit, Sandbox
from ..seams.tools import Call, CallTitle, Result
from ..values import JsonObject, freeze
from .process import Ending

__all__ = ["OUTPUT_FIELDS", "UNATTENDED", "Command", "command_title", "exit_status"]

# The schema of each key that the value of a `Command.result` always has.
OUTPUT_FIELDS: JsonObject = freeze(
    {
        "output": {"type": "string"},
        "exitCode": {"type": ["integer", "null"]},
        "signal": {"type": ["string", "null"]},
        "timedOut": {"type": "boolean"},
    }
)

# Variables for a command that nobody watches: nobody pages through output or types a password.
UNATTENDED: Mapping[str, str] = MappingProxyType(
    {"TERM": "dumb", "PAGER": "cat", "GIT_PAGER": "cat", "GIT_TERMINAL_PROMPT": "0"}
)

# What programs print when a sandbox stops a write. The last two are for a refused rename.
_DENIAL = re.compile(
    "Read-only file system|Permission denied|Invalid cross-device link|resource busy", re.I
)


@attrs.frozen(kw_only=True)
class Command:
    """A command that may run, in the sandbox mode `mode`, for at most `timeout_ms`.

    `gaps` are what this machine's sandbox fails to confine.
    """

    text: str
    mode: Mode
    timeout_ms: int
    gaps: Sequence[str] = ()

    @classmethod
    async def grant(
        cls, call: Call, sandbox: Sandbox, *, timeout_ms: int, max_timeout_ms: int
    ) -> "Command":
        """Read a call's `command`, `timeout_ms` and `ESCALATION` arguments, and get its mode.

        `timeout_ms` is for a call that gives none. This raises whatever `Sandbox.grant` and
        `Sandbox.enforcement` raise, and `INVALID_ARGS` for a command that no shell can take.
        """
        text = call.arguments["command"]
        if "\0" in text:
            raise TackroomError("INVALID_ARGS", "a command cannot hold a NUL character")
        mode = await sandbox.grant(call)
        gaps = () if mode == "danger-full-access" else (await sandbox.enforcement()).gaps
        limit = min(call.arguments.get("timeout_ms", timeout_ms), max_timeout_ms)
        return cls(text=text, mode=mode, timeout_ms=limit, gaps=gaps)

    @property
    def meta(self) -> JsonObject:
        """The gaps, for a result's `meta`. What the model sees must not depend on the machine."""
        return {"partialSandbox": self.gaps} if self.gaps else {}

    def result(
        self,
        output: str,
        ending: Ending,
        *,
        facts: JsonObject | None = None,
        notes: Sequence[str] = (),
    ) -> Result:
        """The output, followed by a line in brackets for whatever went wrong and for each note.

        A command that failed is no error result. `facts` join both the value and the `meta`.
        """
        lines = [output.removesuffix("\n")]
        lines += [f"[{remark}]" for remark in (*self._remarks(output, ending), *notes)]
        fields = {
            "timedOut": ending.timed_out,
            "exitCode": ending.exit.code,
            "signal": ending.exit.signal,
            **(facts or {}),
        }
        text = "\n".join(filter(None, lines)) or "[no output]"
        return Result(text, {"output": output, **fields}, meta={**fields, **self.meta})

    def _remarks(self, output: str, ending: Ending) -> list[str]:
        remarks = []
        if ending.timed_out:
            remarks.append(f"timed out after {self.timeout_ms} ms")
        if ending.exit.code != 0:
            remarks.append(exit_status(ending.exit))
        if ending.exit.code and self.mode != "danger-full-access" and _DENIAL.search(output):
            remarks.append(
                f"if the {self.mode} sandbox stopped a write that the task needs, repeat the call "
                "with sandbox_permissions and justification"
            )
        return remarks


def command_title(arguments: JsonObject) -> CallTitle:
    """A `Tool.title` that shows the argument `command`."""
    return CallTitle(subject=arguments["command"], kind="execute")


def exit_status(ended: Exit) -> str:
    """A command's end as the model is told of it: "exit code 2", or "ended by SIGKILL"."""
    return f"ended by {ended.signal}" if ended.signal else f"exit code {ended.code}"
