import contextlib
import shutil
import sqlite3
import stat

import pytest

from tackroom.compiler.testing.store_samples import header, keep, notes, refusal

from .kit import mounted
from .test_contract import ShippedStoreContract


@pytest.fixture
async def store(project):
    project.patch("- {id: store, use: base/sqlite-store}")
    async with mounted(project) as store:
        yield store


@pytest.fixture
def database(project):
    return project.home / "sessions" / "sessions.db"


def execute(database, statement):
    with contextlib.closing(sqlite3.connect(database, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


class TestContract(ShippedStoreContract):
    plugin = "base/sqlite-store"

    def configure(self, project):
        project.patch("- {id: store, use: base/sqlite-store}")


async def test_file_comes_with_the_first_write_and_is_for_the_owner_only(store, database):
    assert await store.list() == []
    assert not database.parent.exists()

    await keep(store, notes(0, 1))

    files = list(database.parent.glob("sessions.db*"))
    assert len(files) == 3
    assert {stat.S_IMODE(path.stat().st_mode) for path in files} == {0o600}
    assert execute(database, "PRAGMA journal_mode") == [("wal",)]


async def test_stale_writer_is_refused_even_without_the_lock(store, database):
    stale = await store.create(header())
    await stale.write(notes(0, 1))
    shutil.rmtree(database.with_name(".sessions.db.locks"))
    _, writer = await store.open("one")
    await writer.write(notes(1, 3))

    await refusal("SESSION_LOCKED", stale.write([notes(1, 2)[0]._replace(time=0)]))
    await writer.close()
    await stale.close()

    assert (await store.read("one")).events == notes(0, 3)


async def test_missing_or_bad_rows_are_corruption_and_what_precedes_them_is_salvaged(
    store, database
):
    await keep(store, notes(0, 6))

    for sound, damage in [
        (5, "DELETE FROM events WHERE seq = 5"),
        (3, "DELETE FROM events WHERE seq = 3"),
        (2, "UPDATE events SET line = CAST(x'ff' AS TEXT) WHERE seq = 2"),
    ]:
        execute(database, damage)
        await refusal("SESSION_CORRUPT", store.open("one"))
        assert (await store.salvage("one")).events == notes(0, sound)


@pytest.mark.parametrize("kind", ["text", "foreign", "newer"])
async def test_file_that_is_not_ours_is_refused_and_left_alone(store, database, kind):
    database.parent.mkdir()
    if kind == "text":
        database.write_text("Dear diary, " * 100)
    else:
        execute(database, "CREATE TABLE sessions (cookie)")
    if kind == "newer":
        execute(database, f"PRAGMA application_id = {int.from_bytes(b'tack')}")
        execute(database, "PRAGMA user_version = 2")
    before = database.read_bytes()

    message = await refusal("UNSUPPORTED_FORMAT", store.create(header()))

    assert ("upgrade" if kind == "newer" else "another `path`") in message
    assert database.read_bytes() == before
