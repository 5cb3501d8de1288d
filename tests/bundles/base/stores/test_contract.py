"""Each shipped store's tests inherit these, and give them a `store`."""

import os

from tackroom.compiler import testing
from tackroom.compiler.testing.store_samples import header, notes, refusal

from .kit import mounted


class ShippedStoreContract(testing.StoreContract):
    """The contract, and the messages that our stores give beyond it."""

    async def test_a_newer_session_asks_for_an_upgrade_and_is_logged_when_listed(
        self, store, caplog
    ):
        writer = await store.create(header("newer", version=2))
        await writer.write([])
        await writer.close()

        for action in (store.read, store.salvage, store.open):
            assert "upgrade" in await refusal("UNSUPPORTED_FORMAT", action("newer"))
        assert await store.list() == []
        assert "newer" in caplog.text

    async def test_a_rival_is_refused_by_the_name_of_the_holder(self, store, project, serve):
        server = serve([{"text": "Never asked."}])
        writer = await store.create(header())
        await writer.write(notes(0, 2))

        async with mounted(project) as other:
            for rival in (store, other):
                assert str(os.getpid()) in await refusal("SESSION_LOCKED", rival.open("one"))
        refused = project.run("--resume", "one", "Go on.", status=1)
        await writer.close()

        assert f"process {os.getpid()} on " in refused.stderr
        assert not server.records
        assert (await store.read("one")).events == notes(0, 2)
