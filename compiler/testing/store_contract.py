"""What every provider of the service `store` must do."""

import asyncio
import contextlib
import json
import os
import sys
from collections.abc import AsyncIterator

from tackroom.runtime import TackroomError
from tackroom.runtime.seams.sessions import Store, Stored

from .contract import Contract, check
from .scratch import ScratchProject
from .store_samples import AWKWARD, awkward_batches, header, keep, notes, refusal

# A process that writes to the session "one", and then holds it until it is killed.
_HOLDER = """
import asyncio, sys
from pathlib import Path
from tackroom.compiler import compile_profile
from tackroom.compiler.testing.store_samples import header, notes
from tackroom.runtime import boot
from tackroom.runtime.seams.sessions import Store

async def hold(root, home):
    distribution = compile_profile(root, home=home).distribution
    async with boot(distribution, home=home, only=["store"]) as app:
        writer = await app.get("store", Store).create(header())
        await writer.write(notes(0, 2))
        print("holding", flush=True)
        await asyncio.to_thread(sys.stdin.read)

asyncio.run(hold(*map(Path, sys.argv[1:])))
"""


class StoreContract(Contract):
    """Inherit from this in a pytest class, set `plugin`, and write `configure`."""

    def configure(self, project: ScratchProject) -> None:
        """Make the profile use `plugin` as its store, on storage that is empty for each test."""
        raise NotImplementedError(f"{type(self).__name__} needs a method configure(project)")

    @check
    async def test_events_come_back_exactly_as_they_were_written(
        self, project: ScratchProject
    ) -> None:
        first, second = awkward_batches()
        async with self._store(project) as store:
            writer = await store.create(header(cwd=AWKWARD))
            for batch in (first, [], second):
                await writer.write(batch)
            read, salvaged = await store.read("one"), await store.salvage("one")
            await writer.close()

        for stored in (read, salvaged):
            assert stored.header == header(cwd=AWKWARD)
            # As JSON, where 1, 1.0 and true differ, and so does the order of keys.
            assert json.dumps(list(stored.events)) == json.dumps(first + second)

    @check
    async def test_a_session_appears_with_its_first_batch(self, project: ScratchProject) -> None:
        async with self._store(project) as store:
            await keep(store, session_id="never-written")
            writer = await store.create(header())
            assert list(await store.list()) == []

            await writer.write([])
            await writer.close()

            assert list(await store.list()) == [header()]
            await refusal("SESSION_ALREADY_EXISTS", store.create(header()))

    @check
    async def test_a_session_goes_on_after_reopening(self, project: ScratchProject) -> None:
        async with self._store(project) as store:
            await keep(store, [])
            for start in (0, 6):
                stored, writer = await store.open("one")
                assert list(stored.events) == notes(0, start)
                await writer.write(notes(start, start + 6))
                await writer.close()

            assert list((await store.read("one")).events) == notes(0, 12)

    @check
    async def test_a_long_session_comes_back_whole(self, project: ScratchProject) -> None:
        async with self._store(project) as store:
            await keep(store, notes(0, 1500), notes(1500, 2500))

            assert list((await store.read("one")).events) == notes(0, 2500)

    @check
    async def test_a_large_event_comes_back_whole(self, project: ScratchProject) -> None:
        events = [note._replace(data={"text": AWKWARD * 25_000}) for note in notes(0, 1)]
        async with self._store(project) as store:
            await keep(store, events)
            is_whole = list((await store.read("one")).events) == events

        assert is_whole  # Compared above, since pytest would take long to show the difference.

    @check
    async def test_two_sessions_can_be_written_at_the_same_time(
        self, project: ScratchProject
    ) -> None:
        async with self._store(project) as store:
            one, two = await store.create(header()), await store.create(header("two"))
            await asyncio.gather(one.write(notes(0, 2)), two.write(notes(0, 3)))
            await one.close()
            await two.write(notes(3, 4))
            await two.close()

            assert list((await store.read("one")).events) == notes(0, 2)
            assert list((await store.read("two")).events) == notes(0, 4)

    @check
    async def test_any_text_is_an_id_and_stays_inside_the_store(
        self, project: ScratchProject
    ) -> None:
        ids = ["", ".", "..", "../../out", "a/b", "a%2Fb", "A", "a", "%", ".locks", AWKWARD]
        async with self._store(project) as store:
            for number, session_id in enumerate(ids):
                await keep(store, notes(0, number), session_id=session_id)

            assert sorted(found["id"] for found in await store.list()) == sorted(ids)
            for number, session_id in enumerate(ids):
                assert list((await store.read(session_id)).events) == notes(0, number)
        assert not list(project.home.parent.rglob("out*"))

    @check
    async def test_a_missing_session_is_not_found(self, project: ScratchProject) -> None:
        async with self._store(project) as store:
            await keep(store, notes(0, 1))
            for action in (store.read, store.salvage, store.open, store.delete):
                for missing in ("two", "x" * 1000, "\udcff"):
                    await refusal("SESSION_NOT_FOUND", action(missing))

    @check
    async def test_a_writer_excludes_other_writers_until_it_closes(
        self, project: ScratchProject
    ) -> None:
        async with self._store(project) as store, _mounted(project) as other:
            writer = await store.create(header())
            await refusal("SESSION_LOCKED", other.create(header()))
            await writer.write(notes(0, 2))
            for rival in (store, other):
                await refusal("SESSION_LOCKED", rival.open("one"))
                await refusal("SESSION_LOCKED", rival.delete("one"))
                assert list((await rival.read("one")).events) == notes(0, 2)

            await writer.close()
            _, successor = await other.open("one")
            await writer.close()  # Closing again must not free the successor's lock.
            await refusal("STORE_FAILED", writer.write(notes(2, 3)))
            await refusal("SESSION_LOCKED", store.open("one"))
            await successor.close()

    @check
    async def test_another_process_holds_a_session_until_it_is_killed(
        self, project: ScratchProject
    ) -> None:
        async with self._store(project) as store:
            async with _holder(project):
                await refusal("SESSION_LOCKED", store.open("one"))

            assert list((await _open_once_free(store)).events) == notes(0, 2)

    @check
    async def test_a_deleted_session_leaves_nothing_under_its_id(
        self, project: ScratchProject
    ) -> None:
        async with self._store(project) as store:
            await keep(store, notes(0, 3))
            await keep(store, notes(0, 2), session_id="two")

            await store.delete("one")

            assert list(await store.list()) == [header("two")]
            await keep(store, notes(0, 1))
            assert list((await store.read("one")).events) == notes(0, 1)
            assert list((await store.read("two")).events) == notes(0, 2)

    @check
    async def test_a_batch_out_of_sequence_is_refused_whole(self, project: ScratchProject) -> None:
        async with self._store(project) as store:
            writer = await store.create(header())
            await writer.write(notes(0, 2))

            for batch in (notes(1, 3), notes(3, 4), notes(2, 3) + notes(4, 5)):
                await refusal("STORE_FAILED", writer.write(batch))
            await writer.write(notes(2, 4))
            await writer.close()

            assert list((await store.read("one")).events) == notes(0, 4)

    @check
    async def test_a_refused_create_leaves_the_session_as_it_was(
        self, project: ScratchProject
    ) -> None:
        async with self._store(project) as store:
            await keep(store, notes(0, 2))
            await refusal("SESSION_ALREADY_EXISTS", store.create(header()))

            stored, writer = await store.open("one")
            await writer.close()

        assert list(stored.events) == notes(0, 2)

    @check
    async def test_a_cancelled_open_leaves_the_session_free(self, project: ScratchProject) -> None:
        async with self._store(project) as store:
            await keep(store, notes(0, 2))
            opening = asyncio.create_task(store.open("one"))
            await asyncio.sleep(0)
            opening.cancel()
            await asyncio.wait([opening])
            if not opening.cancelled():  # It had nothing to wait for, and was done already.
                _, writer = opening.result()
                await writer.close()

            await store.delete("one")

    @check
    async def test_a_newer_version_is_unsupported_and_hides_no_other_session(
        self, project: ScratchProject
    ) -> None:
        async with self._store(project) as store:
            await keep(store, notes(0, 1))
            writer = await store.create(header("newer", version=1000))
            await writer.write([])
            await writer.close()

            for action in (store.read, store.salvage, store.open):
                await refusal("UNSUPPORTED_FORMAT", action("newer"))
            assert list(await store.list()) == [header()]
            await store.delete("newer")

    @check
    async def test_the_first_manifest_kept_under_a_digest_stands(
        self, project: ScratchProject
    ) -> None:
        async with self._store(project) as store:
            assert await store.manifest("sha256:ab") is None
            await asyncio.gather(*(store.keep_manifest("sha256:ab", AWKWARD) for _ in range(4)))
            await store.keep_manifest("sha256:ab", "other")

            assert await store.manifest("sha256:ab") == AWKWARD
            assert await store.manifest("../sha256:ab") is None
            assert list(await store.list()) == []

    @check
    async def test_a_manifest_outlives_the_boot_that_kept_it(self, project: ScratchProject) -> None:
        async with self._store(project) as store:
            await store.keep_manifest("sha256:ab", AWKWARD)

        async with _mounted(project) as store:
            assert await store.manifest("sha256:ab") == AWKWARD

    @check
    async def test_an_agent_resumes_its_session_with_a_plugin_s_own_event_in_it(
        self, project: ScratchProject
    ) -> None:
        async with self._store(project) as store:
            async with project.open_agent(replies=[{"text": "First."}]) as first:
                note = first.session.append("acme/note", {"text": "\0"})
                await first.ask("Go.")
            session_id = first.session.id
            async with project.open_agent(replies=[{"text": "Next."}], resume=session_id) as second:
                assert (await second.ask("Go on.")).text == "Next."

            events = list((await store.read(session_id)).events)

        assert events == list(second.session.events)
        assert events[: len(first.session.events)] == list(first.session.events)
        assert note in events

    def _store(self, project: ScratchProject) -> contextlib.AbstractAsyncContextManager[Store]:
        self.configure(project)
        rows = project.compile().manifest.rows.values()
        stores = [row.plugin for row in rows if "store" in row.declaration.get("provides", ())]
        assert stores == [self.plugin], f"configure() must make {self.plugin} the only store"
        return _mounted(project)


@contextlib.asynccontextmanager
async def _mounted(project: ScratchProject) -> AsyncIterator[Store]:
    async with project.boot(only=["store"]) as app:
        yield app.get("store", Store)


@contextlib.asynccontextmanager
async def _holder(project: ScratchProject) -> AsyncIterator[None]:
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-c", _HOLDER, project.root, project.home),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        cwd=project.workspace,
        env=os.environ | project.env,
    )
    try:
        assert process.stdout is not None
        await process.stdout.readuntil(b"holding")
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.communicate()


async def _open_once_free(store: Store) -> Stored:
    """A server may take a moment to notice that the holder has gone."""
    while True:
        try:
            stored, writer = await store.open("one")
        except TackroomError as error:
            if error.code != "SESSION_LOCKED":
                raise
            await asyncio.sleep(0.05)
        else:
            await writer.close()
            return stored
