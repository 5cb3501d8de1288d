"""What every store does. Each store's own tests inherit these, and give them a `store`."""

import asyncio
import json
import os

from support import ask, start_agent
from tackroom.runtime.seams.sessions import Sessions
from tackroom.runtime.session import Event, text_of

from .kit import AWKWARD, call_delta, chunks, delta, header, keep, mounted, notes, refusal


class StoreContract:
    async def test_events_come_back_exactly_as_they_were_written(self, store):
        first = chunks(
            *map(delta, ["a", "", AWKWARD, "d"]),
            *(delta(text, "reasoning-delta") for text in "abc"),
            *(delta(text, index=2) for text in "ab"),
            *(call_delta(text, name="read") for text in "abc"),
            *map(call_delta, "abc"),
            *(call_delta(text, name=None) for text in "abc"),
            *(delta(text) | {"signature": "s"} for text in "abc"),
            *(delta(text, index=index) for text, index in zip("abc", [1, True, 1.0], strict=True)),
            *map(delta, [1, None, ["x"]]),
            *[{"type": ["odd"], "index": 0}, "odd", None],
        )
        seq = len(first)
        second = [
            Event("user/message", seq, -1, {AWKWARD: [2**70, 0.1, None]}, "append", []),
            Event("text-chunks", seq + 1, 5, {"seq0": 1}, ignorable=True),
            Event("tool/result", seq + 2, 5, {}, {"op": "replace", "start": 1, "end": 0}, [0, 1]),
        ]
        writer = await store.create(header(cwd=AWKWARD))
        await writer.write(first)
        await writer.write([])
        await writer.write(second)

        stored = await store.read("one")
        await writer.close()

        assert stored.header == header(cwd=AWKWARD)
        assert json.dumps(stored.events) == json.dumps(first + second)
        assert await store.salvage("one") == stored

    async def test_session_appears_with_its_first_batch_and_goes_on_after_reopening(self, store):
        await keep(store, session_id="never-written")
        writer = await store.create(header())
        assert await store.list() == []
        await writer.write([])
        await writer.close()
        assert await store.list() == [header()]

        for start in (0, 3):
            stored, writer = await store.open("one")
            assert stored.events == notes(0, start)
            await writer.write(notes(start, start + 3))
            await writer.close()

        assert (await store.read("one")).events == notes(0, 6)
        await refusal("SESSION_ALREADY_EXISTS", store.create(header()))

    async def test_any_text_is_an_id_and_stays_inside_the_store(self, store, tmp_path):
        ids = ["", ".", "..", "../../../out", "a/b", "a%2Fb", "A", "a", "%", ".locks", AWKWARD]
        for number, session_id in enumerate(ids):
            await keep(store, notes(0, number), session_id=session_id)

        assert sorted(found["id"] for found in await store.list()) == sorted(ids)
        for number, session_id in enumerate(ids):
            assert (await store.read(session_id)).events == notes(0, number)
        assert not list(tmp_path.parent.glob("out")) + list(tmp_path.rglob("out"))
        for action in (store.read, store.salvage, store.open, store.delete):
            for missing in ("two", "x" * 1000, "\udcff"):
                await refusal("SESSION_NOT_FOUND", action(missing))

    async def test_writer_excludes_other_writers_until_it_closes(self, store, project):
        writer = await store.create(header())
        async with mounted(project) as other:
            await refusal("SESSION_LOCKED", other.create(header()))
            await writer.write(notes(0, 2))
            for rival in (store, other):
                assert str(os.getpid()) in await refusal("SESSION_LOCKED", rival.open("one"))
                await refusal("SESSION_LOCKED", rival.delete("one"))
                assert (await rival.read("one")).events == notes(0, 2)

            await writer.close()
            _, successor = await other.open("one")
            await writer.close()
            await refusal("STORE_FAILED", writer.write(notes(2, 3)))
            await refusal("SESSION_LOCKED", store.open("one"))
            await successor.close()

            await other.delete("one")
        assert await store.list() == []
        await keep(store, notes(0, 1))
        assert (await store.read("one")).events == notes(0, 1)

    async def test_batch_out_of_sequence_is_refused_whole(self, store):
        writer = await store.create(header())
        await writer.write(notes(0, 2))

        for batch in (notes(1, 3), notes(3, 4), notes(2, 3) + notes(4, 5)):
            await refusal("STORE_FAILED", writer.write(batch))
        await writer.write(notes(2, 4))
        await writer.close()

        assert (await store.read("one")).events == notes(0, 4)

    async def test_cancelled_open_leaves_the_session_free(self, store):
        await keep(store, notes(0, 2))
        opening = asyncio.create_task(store.open("one"))
        await asyncio.sleep(0)
        opening.cancel()
        await asyncio.wait([opening])

        assert opening.cancelled()
        await store.delete("one")

    async def test_newer_version_is_unsupported_and_hides_no_other_session(self, store, caplog):
        await keep(store, notes(0, 1))
        writer = await store.create(header("newer", version=2))
        await writer.write([])
        await writer.close()

        for action in (store.read, store.salvage, store.open):
            assert "upgrade" in await refusal("UNSUPPORTED_FORMAT", action("newer"))
        assert await store.list() == [header()]
        assert "newer" in caplog.text
        await store.delete("newer")

    async def test_first_manifest_kept_under_a_digest_stands(self, store):
        assert await store.manifest("sha256:ab") is None
        await asyncio.gather(*(store.keep_manifest("sha256:ab", AWKWARD) for _ in range(4)))
        await store.keep_manifest("sha256:ab", "other")

        assert await store.manifest("sha256:ab") == AWKWARD
        assert await store.manifest("../sha256:ab") is None
        assert await store.list() == []

    async def test_event_type_of_a_plugin_opens_without_that_plugin(self, store, project):
        project.plugin("noter", NOTER, provides={"noter": {"version": "1.0.0"}})
        async with project.boot([{"text": "First."}]) as app:
            agent = await start_agent(app)
            app.get("noter", object)(agent.session)
            await ask(agent)
        project.write("bundles/acme/patch.yml", "[]")

        async with project.boot([{"text": "Second."}]) as app:
            assert "noter" not in app.manifest.rows
            await ask(resumed := await start_agent(app, agent.session.id))
            await app.get("sessions", Sessions).close(resumed.session)

        events = (await store.read(agent.session.id)).events
        assert [event.data for event in events if event.type == "acme/note"] == [{"text": "\0"}]
        replies = [e.data["message"]["content"] for e in events if e.type == "assistant/message"]
        assert list(map(text_of, replies)) == ["First.", "Second."]

    async def test_second_process_is_refused_by_the_name_of_the_holder(self, store, project, serve):
        server = serve([{"text": "Never asked."}])
        writer = await store.create(header())
        await writer.write(notes(0, 2))

        refused = project.run("--resume", "one", "Go on.", status=1)
        await writer.close()

        assert f"process {os.getpid()} on " in refused.stderr
        assert not server.records
        assert (await store.read("one")).events == notes(0, 2)


NOTER = """
    from tackroom.runtime import plugin

    @plugin
    async def apply(config: object, scope):
        scope.provide("noter", lambda session: session.append("acme/note", {"text": "\\0"}))
"""
