"""The provider whose child is a command: the task goes to its stdin, the answer is its stdout."""

import os
from collections.abc import Mapping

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

    def given_credentials() -> dict[str, str]:
        """The keys that the command is trusted with, by variable. The log is not."""
        values = {name: scope.environment.get(name) for name in scope.manifest.credential_variables}
        return {name: key for name, key in values.items() if key and key in config.env.values()}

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
        credentials = given_credentials()
        output = scope.redact(_text(stdout, credentials), is_data=True)
        if ending.timed_out:
            fault = f"timed out after {config.timeout_seconds:g} s"
        elif ending.exit.code != 0:
            fault = describe_exit(ending.exit)
        else:
            return ChildOutcome("completed", output)
        program = _masked(config.command[0], credentials)
        diagnostic = f"{program} {fault}\n{_text(stderr, credentials)}".strip()
        return ChildOutcome("error", output, diagnostic=scope.redact(diagnostic))

    scope.provide("subagent", Subagents(scope, work))


def _text(output: BoundedBytes, credentials: Mapping[str, str]) -> str:
    excerpt = output.excerpt()
    if not excerpt.omitted:
        return _masked(excerpt.head, credentials).strip()
    # The cut may fall inside a key, and masking would not recognise the rest of it.
    key_ends = (key[start:] for key in credentials.values() for start in range(1, len(key)))
    remnant = max(filter(excerpt.tail.startswith, key_ends), key=len, default="")
    omitted = excerpt.omitted + len(remnant.encode())
    tail = _masked(excerpt.tail.removeprefix(remnant), credentials)
    return f"[the first {omitted} bytes are left out]\n{tail.strip()}"


def _masked(text: str, credentials: Mapping[str, str]) -> str:
    for name, key in credentials.items():
        text = text.replace(key, f"[{name}]")
    return text
