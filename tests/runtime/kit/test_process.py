import asyncio
import contextlib
import os

import pytest

from tackroom.runtime.kit import process as kit
from tackroom.runtime.kit.process import (
    Ending,
    describe_exit,
    read_into,
    run_to_end,
    stop_and_drain,
)
from tackroom.runtime.seams.sandbox import Exit, Sandbox

pytestmark = pytest.mark.anyio


@contextlib.asynccontextmanager
async def running(project, script):
    async with (
        project.boot() as app,
        app.get("sandbox", Sandbox).spawn(None, ["sh", "-c", script]) as process,
    ):
        yield process


async def test_readers_get_all_the_output_of_a_process_that_ends_by_itself(project):
    out, err = bytearray(), bytearray()
    async with running(project, "head -c 300000 /dev/zero; echo oops >&2; exit 3") as process:
        readers = read_into(process.stdout, out.extend), read_into(process.stderr, err.extend)
        ending = await run_to_end(process, *readers, seconds=None)

    assert (ending, len(out), err) == (Ending(exit=Exit(3)), 300_000, b"oops\n")
    assert describe_exit(ending.exit) == "exited with code 3"


async def test_a_process_that_takes_too_long_is_stopped_and_its_last_words_are_read(project):
    out = bytearray()
    script = "trap 'echo bye; exit 9' TERM; echo ready; while :; do sleep 0.05; done"
    async with running(project, script) as process:
        await process.stdout.readline()
        ending = await run_to_end(process, read_into(process.stdout, out.extend), seconds=0.01)

    assert (ending, out) == (Ending(exit=Exit(9), timed_out=True), b"bye\n")


async def test_cancelling_ends_the_readers_and_leaving_the_block_ends_the_process(project):
    lines = asyncio.Queue()
    async with running(project, "echo $$; exec sleep 60") as process:
        before = asyncio.all_tasks()
        reader = read_into(process.stdout, lines.put_nowait)
        waiting = asyncio.create_task(run_to_end(process, reader, seconds=None))
        pid = int(await lines.get())
        waiting.cancel()
        with pytest.raises(asyncio.CancelledError):
            await waiting
        assert asyncio.all_tasks() == before

    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


async def test_a_reader_whose_stream_never_closes_is_given_up(project, monkeypatch):
    monkeypatch.setattr(kit, "_DRAIN_SECONDS", 0.01)
    async with running(project, "exec sleep 60") as process:
        reader = asyncio.create_task(read_into(asyncio.StreamReader(), print))
        ended = await stop_and_drain(process, reader)

    assert (describe_exit(ended), reader.cancelled()) == ("was ended by SIGTERM", True)


async def test_a_readers_failure_reaches_the_caller(project):
    async with running(project, "echo words") as process:
        with pytest.raises(ValueError, match="words"):
            await run_to_end(process, read_into(process.stdout, int), seconds=None)
