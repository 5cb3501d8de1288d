"""Against a real server: the one of TACKROOM_TEST_DSN, or else one that the tests start."""

import asyncio
import contextlib
import os
import socket
import subprocess
import sys
import tempfile

import pytest

from support import REPOSITORY, Project, ask, call, calls, start_agent
from tackroom.compiler.testing.store_samples import header, keep, notes, refusal
from tackroom.runtime.seams.tools import Tool, Tools

from ..base.stores.kit import mounted, session_command, verified_requests
from ..base.stores.test_contract import ShippedStoreContract

psycopg = pytest.importorskip("psycopg")
GIVEN_DSN = os.environ.get("TACKROOM_TEST_DSN")


def control(action, place):
    script = [REPOSITORY / ".ci" / "postgres", action, place]
    done = subprocess.run(script, capture_output=True, text=True)
    if done.returncode == 3:
        pytest.skip(done.stderr.strip())
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.fixture(scope="module")
def own_dsn():
    # Not under tmp_path, which the server's user cannot enter and a socket's name cannot hold.
    with tempfile.TemporaryDirectory(prefix="tackroom-postgres.", dir="/tmp") as folder:
        yield control("start", folder)
        control("stop", folder)


@pytest.fixture
def dsn(request):
    needs_control = "own_dsn" in request.fixturenames
    return GIVEN_DSN if GIVEN_DSN and not needs_control else request.getfixturevalue("own_dsn")


@pytest.fixture
def schema(project, dsn, monkeypatch):
    schema = f"test_{os.urandom(6).hex()}"
    monkeypatch.setenv("TACKROOM_POSTGRES_DSN", dsn)
    use_postgres(project, schema)
    yield schema
    execute(dsn, f"DROP SCHEMA IF EXISTS {schema} CASCADE")


@pytest.fixture
async def store(project, schema):
    async with mounted(project) as store:
        yield store


def use_postgres(project, schema, more=""):
    project.profile("base", "headless", "postgres")
    project.patch(f"- {{id: store, merge: {{schema: {schema}, {more}}}}}")


def execute(dsn, statement):
    with psycopg.connect(dsn, autocommit=True) as connection:
        connection.execute(statement)


class TestContract(ShippedStoreContract):
    plugin = "postgres/store"

    @pytest.fixture(autouse=True)
    def empty_schema(self, schema):
        self.schema = schema

    def configure(self, project):
        use_postgres(project, self.schema)


class Relay:
    """Passes a client's bytes to the tests' own server, and can lose the answer to a commit."""

    def __init__(self, dsn):
        self._socket = f"{dsn.partition('host=')[2]}/.s.PGSQL.5432"
        self.losing, self.lost, self._ends = False, 0, []

    async def __aenter__(self):
        self._listener = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        port = self._listener.sockets[0].getsockname()[1]
        self.dsn = f"postgresql://tackroom@127.0.0.1:{port}/postgres"
        return self

    async def __aexit__(self, *_):
        self._listener.close()
        await self.cut()

    async def cut(self):
        while self._ends:
            self._ends.pop().close()
        await asyncio.sleep(0)

    async def _serve(self, from_client, to_client):
        from_server, to_server = await asyncio.open_unix_connection(self._socket)
        self._ends += [to_client, to_server]
        await asyncio.gather(self._copy(from_client, to_server), self._copy(from_server, to_client))

    async def _copy(self, source, target):
        with contextlib.suppress(ConnectionError), contextlib.closing(target):
            while data := await source.read(65536):
                if self.losing and b"C\0\0\0\x0bCOMMIT\0" in data:
                    self.losing, self.lost = False, self.lost + 1
                    break
                target.write(data)


@pytest.mark.parametrize("patience", [0, 30], ids=["offered again", "retried"])
async def test_batch_whose_commit_went_unanswered_is_stored_once(
    own_dsn, project, schema, monkeypatch, patience
):
    use_postgres(project, schema, f"reconnect_seconds: {patience}")
    async with Relay(own_dsn) as relay:
        monkeypatch.setenv("TACKROOM_POSTGRES_DSN", relay.dsn)
        async with mounted(project) as store:
            writer = await store.create(header())
            for start in (0, 3):
                relay.losing = True
                if not patience:
                    await refusal("STORE_FAILED", writer.write(notes(start, start + 2)))
                await writer.write(notes(start, start + 3))
            await writer.close()

            assert relay.lost == 2
            assert (await store.read("one")).events == notes(0, 6)


async def test_writer_that_lost_its_connection_is_fenced_off_by_its_successor(
    own_dsn, project, store, monkeypatch
):
    await keep(store, notes(0, 1))
    async with Relay(own_dsn) as relay:
        monkeypatch.setenv("TACKROOM_POSTGRES_DSN", relay.dsn)
        async with mounted(project) as far:
            _, stale = await far.open("one")
            await relay.cut()
            while locks(own_dsn):
                await asyncio.sleep(0.01)
            _, successor = await store.open("one")

            # Its seq is still the right one, so only the fence can refuse it.
            assert "taken over" in await refusal("SESSION_LOCKED", stale.write(notes(1, 5)))
            await successor.write(notes(1, 2))
            await successor.close()
            await refusal("SESSION_LOCKED", stale.write(notes(1, 5)))
            await stale.close()

    assert (await store.read("one")).events == notes(0, 2)


def locks(dsn):
    with psycopg.connect(dsn) as connection:
        return connection.execute("SELECT FROM pg_locks WHERE locktype = 'advisory'").rowcount


async def test_server_crash_in_mid_turn_loses_no_event(own_dsn, project, store):
    restarts = []

    async def crash(call):
        await asyncio.to_thread(control, "crash", own_dsn)
        restarts.append(asyncio.create_task(asyncio.to_thread(control, "start", own_dsn)))
        return "The server is down."

    async with project.boot([calls(call("crash")), {"text": "Still here."}]) as app:
        tool = Tool(name="crash", description="Crash.", parameters={"type": "object"}, run=crash)
        app.get("tools", Tools).register(app.scope, tool)
        agent = await start_agent(app)
        reason = await ask(agent)
        await restarts[0]
        await agent.session.flush()

        assert reason == {"kind": "completed"}
        assert (await store.read(agent.session.id)).events == agent.session.events
        await refusal("SESSION_LOCKED", store.open(agent.session.id))


def test_session_started_under_one_home_resumes_under_another(project, schema, serve, tmp_path):
    server = serve([{"text": "Noted."}, {"text": "Blue."}])
    project.run("My colour is blue.")
    other = Project(tmp_path / "other-host")
    use_postgres(other, schema)
    other.use_server(server)

    [found] = other.json("session", "list", "-p", other.root)
    done = other.run("--resume", found["id"], "What is my colour?")

    assert "Blue." in done.stdout
    assert "My colour is blue." in str(server.records[-1]["body"]["messages"])
    session_command(other, "verify", found["id"])
    assert not (project.home / "sessions").exists()


WORKER = """
import asyncio, sys
from pathlib import Path
from support import Project, ask, call, calls, start_agent

async def main(project, count):
    looking = calls(call("glob", pattern="*")) | {"repeat": count}
    replies = [looking, {"text": "Done.", "repeat": 2 * count}]
    async with project.boot(replies) as app:
        agents = [await start_agent(app) for _ in range(count)]
        print("holding", flush=True)
        await asyncio.to_thread(sys.stdin.read)
        for _ in range(2):
            reasons = await asyncio.gather(*map(ask, agents))
            assert reasons == [{"kind": "completed"}] * count, reasons

project = Project(Path(sys.argv[1]))
project.profile("base", "headless", "postgres")
asyncio.run(main(project, int(sys.argv[2])))
"""


async def test_fifty_sessions_from_four_processes_all_verify(project, dsn, schema, tmp_path):
    with contextlib.ExitStack() as stack:
        workers = []
        for number, count in enumerate([13, 13, 12, 12]):
            use_postgres(Project(folder := tmp_path / f"host-{number}"), schema)
            command = [sys.executable, "-c", WORKER, folder, str(count)]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            worker = subprocess.Popen(command, cwd=REPOSITORY / "tests", **pipes)
            workers.append(stack.enter_context(worker))
        assert [worker.stdout.readline() for worker in workers] == ["holding\n"] * 4
        for worker in workers:
            worker.stdin.close()
    assert [worker.returncode for worker in workers] == [0] * 4

    async with mounted(project) as store:
        logs = [await store.read(found["id"]) for found in await store.list()]
    assert len(logs) == 50
    assert sum(map(verified_requests, logs)) == 150
    session_command(project, "verify", logs[0].header["id"])


async def test_missing_event_is_corruption_and_what_precedes_it_is_salvaged(store, dsn, schema):
    await keep(store, notes(0, 6))

    for sound, damage in [
        (5, "DELETE FROM {}"),
        (3, "DELETE FROM {}"),
        (2, "UPDATE {} SET line=1"),
    ]:
        execute(dsn, f"{damage.format(f'{schema}.events')} WHERE seq = {sound}")
        await refusal("SESSION_CORRUPT", store.open("one"))
        assert (await store.salvage("one")).events == notes(0, sound)


async def test_tables_that_are_not_ours_are_refused(store, dsn, schema):
    execute(dsn, f"CREATE SCHEMA {schema}; CREATE TABLE {schema}.events (party text)")

    assert "another `schema`" in await refusal("UNSUPPORTED_FORMAT", store.list())


async def test_no_part_of_a_bad_dsn_is_in_the_message(project, monkeypatch, tmp_path):
    use_postgres(project, "unused")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        port = deaf.getsockname()[1]
        for dsn, told in [
            (f"postgresql://hunter2:hunter2@127.0.0.1:{port}/hunter2", "connection refused"),
            (f"host={tmp_path}/hunter2 password=hunter2", "cannot connect"),
            ("hunter2", "not a PostgreSQL connection string"),
        ]:
            monkeypatch.setenv("TACKROOM_POSTGRES_DSN", dsn)
            async with mounted(project) as store:
                message = await refusal("STORE_FAILED", store.list())

            assert told in message and "TACKROOM_POSTGRES_DSN" in message
            assert not any(part in message for part in ("hunter2", "127.0.0.1", str(port)))
