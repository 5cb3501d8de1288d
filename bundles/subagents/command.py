"""The provider whose child is a command: the task goes to its stdin, the answer is its stdout."""

import os

import attrs

from tackroom.runtime import Scope, plugin
from tackroom.runtime.kit.output import BoundedBytes
from tackroom.runtime.kit.process import describe_exit, read_into, run_to_end
from tackroom.runtime.seams.sandbox import Sandbox
from tackroom.runtime.seams.subagents import ChildOutcome, Started, Subagents, Task

STDERR_BYTES = 2000


@attrs.frozen(kw_only=True)
class Config:
    command: tuple[str, ...]
    env: dict[str, str]
    timeout_seconds: float
    max_bytes: int


@plugin
async def apply(config: Config, scope: Scope) -> None:
    sandbox = scope.get("sandbox", Sandbox)

    def without_credentials(text: str) -> str:
        """The command is trusted with a key. The log is not."""
        for name in scope.manifest.credential_variables:
            if (value := os.environ.get(name)) and value in config.env.values():
                text = text.replace(value, f"[{name}]")
        return text

    async def work(task: Task, started: Started) -> ChildOutcome:
        env = sandbox.environment() | config.env
        stdout, stderr = BoundedBytes(tail=config.max_bytes), BoundedBytes(tail=STDERR_BYTES)
        async with sandbox.spawn(task.parent.session, config.command, env=env) as process:
            started(f"{scope.row.id}-{os.urandom(4).hex()}")
            process.stdin.write(task.prompt.encode(errors="replace"))
            process.stdin.close()
            ending = await run_to_end(
                process,
                read_into(process.stdout, stdout.add),
                read_into(process.stderr, stderr.add),
                seconds=config.timeout_seconds,
            )
        output = without_credentials(_text(stdout))
        if ending.timed_out:
            fault = f"timed out after {config.timeout_seconds:g} s"
        elif ending.exit.code != 0:
            fault = describe_exit(ending.exit)
        else:
            return ChildOutcome("completed", output)
        diagnostic = f"{config.command[0]} {fault}\n{_text(stderr)}".strip()
        return ChildOutcome("error", output, diagnostic=without_credentials(diagnostic))

    scope.provide("subagent", Subagents(scope, work))


def _text(output: BoundedBytes) -> str:
    excerpt = output.excerpt()
    return excerpt.join(f"[the first {excerpt.omitted} bytes are left out]\n").strip()
