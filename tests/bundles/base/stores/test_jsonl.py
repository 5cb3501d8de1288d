import json
import random
import resource
import shutil
import stat

import pytest
import zstandard

from tackroom.compiler.testing.store_samples import (
    call_delta,
    chunks,
    delta,
    header,
    keep,
    notes,
    refusal,
)
from tackroom.runtime import TackroomError

from .kit import mounted
from .test_contract import ShippedStoreContract

BATCHES = [notes(0, 3), chunks(*map(delta, "abcd"), start=3), notes(7, 8), notes(8, 11)]
EVENTS = [event for batch in BATCHES for event in batch]
compress = zstandard.ZstdCompressor(write_checksum=True).compress


@pytest.fixture
async def store(project):
    async with mounted(project) as store:
        yield store


@pytest.fixture
async def plain(project):
    project.patch("- {id: store, merge: {compress: false}}")
    async with mounted(project) as store:
        yield store


@pytest.fixture
def log(project):
    return project.home / "sessions" / "one" / "session.jsonl.zstd"


def frames(data):
    """Each frame's text, and the offset of its end."""
    found, rest = [], data
    while rest:
        assert zstandard.get_frame_parameters(rest).has_checksum
        stream = zstandard.ZstdDecompressor().decompressobj()
        text, rest = stream.decompress(rest), stream.unused_data
        assert stream.eof
        found.append((text, len(data) - len(rest)))
    return found


def line(event):
    return json.dumps(event.to_json()).encode() + b"\n"


def copies(log):
    return [path.read_bytes() for path in sorted(log.parent.glob("torn-*"))]


class TestContract(ShippedStoreContract):
    plugin = "base/jsonl-store"

    def configure(self, project):
        project.patch("- {id: store, use: base/jsonl-store}")


async def test_header_and_each_batch_are_frames_that_any_zstd_reads(store, log):
    calls = chunks(*(call_delta(text, name="read") for text in "xyz"), delta("a"), delta("b"))
    await keep(store, calls, chunks(*map(delta, "abc"), start=5))

    head, first, second = (
        [json.loads(row) for row in text.splitlines()] for text, _ in frames(log.read_bytes())
    )

    place = {"turn": 1, "step": 1}
    assert head == [{"type": "session", **header()}]
    packed = {**place, "index": 1, "id": "c1", "name": "read", "dt": [2, 2], "args": [*"xyz"]}
    assert first[0] == {"type": "tool-call-chunks", "seq0": 0, "time0": 1000, "data": packed}
    assert first[1:] == [event.to_json() for event in calls[3:]]
    packed = {**place, "index": 0, "dt": [2, 2], "texts": [*"abc"]}
    assert second == [{"type": "text-chunks", "seq0": 5, "time0": 1000, "data": packed}]


async def test_everything_is_for_the_owner_only(store, project):
    await store.keep_manifest("sha256:ab", "{}")
    writer = await store.create(header())
    await writer.write(EVENTS)

    root = project.home / "sessions"
    modes = {
        (path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in [root, *root.rglob("*")]
    }
    await writer.close()

    assert modes == {(True, 0o700), (False, 0o600)}


@pytest.mark.parametrize("zeros", [0, 600])
async def test_cut_at_any_byte_keeps_every_whole_frame(store, log, zeros):
    await keep(store, *BATCHES)
    data = log.read_bytes()
    ends = [end for _, end in frames(data)]

    for cut in range(len(data)):
        torn = data[:cut] + bytes(zeros)
        log.write_bytes(torn)
        if not (whole := [end for end in ends if torn.startswith(data[:end])]):
            await refusal("SESSION_CORRUPT", store.read("one"))
            continue
        events = (await store.read("one")).events
        assert len(events) >= sum(map(len, BATCHES[: len(whole) - 1])), cut
        assert events == EVENTS[: len(events)], cut
        assert log.read_bytes() == torn


async def test_mending_keeps_a_copy_of_every_cut_byte_and_the_log_goes_on(store, log):
    await keep(store, *BATCHES)
    data = log.read_bytes()
    start = frames(data)[-2][1]

    for cut in [*range(start + 1, len(data), 9), len(data) - 4, len(data) - 1]:
        shutil.rmtree(log.parent)
        log.parent.mkdir()
        log.write_bytes(torn := data[:cut] + bytes(cut % 2 * 50))
        stored, writer = await store.open("one")
        kept = len(stored.events)
        await writer.write(notes(kept, kept + 1))
        await writer.close()

        assert kept == (11 if cut >= len(data) - 4 else 8)
        assert copies(log) == [torn[start:]]
        assert log.read_bytes().startswith(data[:start]) and frames(log.read_bytes())
        assert (await store.read("one")).events == EVENTS[:kept] + notes(kept, kept + 1)


async def test_flipping_any_byte_changes_no_event_or_is_reported(store, log):
    await keep(store, *BATCHES)
    data = log.read_bytes()
    starts = [0, *(end for _, end in frames(data))]
    seeded = random.Random(1)

    for place in range(len(data)):
        structural = any(4 <= place - start < 10 for start in starts)
        for mask in [1 << bit for bit in range(8)] if structural else [seeded.randrange(1, 256)]:
            await check_flip(store, log, data, place, mask, EVENTS)


async def test_flip_in_a_last_frame_of_many_blocks_is_not_taken_for_a_tear(store, log):
    noise = random.Random(2).randbytes
    events = [note._replace(data={"text": noise(30_000).hex()}) for note in notes(0, 5)]
    await keep(store, events)
    data = log.read_bytes()
    start = frames(data)[0][1]

    for place in range(start + 4, start + 13):
        for bit in range(8):
            await check_flip(store, log, data, place, 1 << bit, events)

    log.write_bytes(data[:-100])
    assert (await store.read("one")).events == events[:4]


async def test_flip_is_reported_when_the_checksum_happens_to_end_in_zero(store, log):
    await keep(store, [])
    candidates = (notes(0, 1)[0]._replace(time=time) for time in range(100_000))
    event = next(event for event in candidates if compress(line(event)).endswith(b"\0"))
    data = log.read_bytes() + compress(line(event))

    for place in range(len(data) - 30, len(data)):
        await check_flip(store, log, data, place, 1, [event])


async def check_flip(store, log, data, place, mask, events):
    flipped = bytearray(data)
    flipped[place] ^= mask
    log.write_bytes(flipped)
    try:
        stored, writer = await store.open("one")
    except TackroomError as error:
        assert error.code == "SESSION_CORRUPT"
        assert log.read_bytes() == flipped
        return
    await writer.close()
    assert stored == (header(), events), (place, mask)
    if not log.read_bytes().startswith(flipped):
        tail = copies(log)[-1]
        assert log.read_bytes()[: len(flipped) - len(tail)] + tail == flipped


@pytest.mark.parametrize(
    ("damage", "told"),
    [
        (compress(line(notes(3, 4)[0])[:-1]), "middle of a line"),
        (compress(b"{not json\n"), "event 3 is unreadable"),
        (compress(line(notes(4, 5)[0])), "place of event 3"),
        (compress(line(notes(3, 4)[0]))[:20], "is damaged"),
        (bytes(64), "is damaged"),
    ],
    ids=["mid-line", "bad line", "gap", "short frame", "hole"],
)
async def test_damage_in_the_middle_is_corruption_and_what_precedes_it_is_salvaged(
    store, log, damage, told
):
    await keep(store, notes(0, 3))
    log.write_bytes(data := log.read_bytes() + damage + compress(line(notes(3, 4)[0])))

    message = await refusal("SESSION_CORRUPT", store.open("one"))

    assert told in message and "session repair" in message
    assert (await store.salvage("one")).events == notes(0, 3)
    assert await store.list() == [header()]
    assert log.read_bytes() == data and not copies(log)


async def test_log_under_the_name_of_another_session_is_corrupt(store, log, caplog):
    await keep(store, EVENTS)
    shutil.copytree(log.parent, log.parent.with_name("two"))

    assert "has the id 'one'" in await refusal("SESSION_CORRUPT", store.read("two"))
    assert await store.list() == [header()]
    assert "two" in caplog.text


async def test_failed_write_leaves_no_trace_and_can_be_offered_again(store, log):
    writer = await store.create(header())
    await writer.write(notes(0, 1))
    before = log.read_bytes()
    large = [notes(1, 2)[0]._replace(data={"text": random.Random(3).randbytes(1 << 21).hex()})]
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        message = await refusal("STORE_FAILED", writer.write(large))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    assert str(log) in message and log.read_bytes() == before
    await writer.write(large + notes(2, 3))
    await writer.close()
    assert (await store.read("one")).events == notes(0, 1) + large + notes(2, 3)


async def test_plain_log_is_mended_at_its_last_newline(plain, log):
    await keep(plain, *BATCHES)
    log = log.with_suffix("")
    data = log.read_bytes()
    start = data.rindex(b"\n", 0, -1) + 1
    assert json.loads(data[start:]) == EVENTS[-1].to_json()
    log.write_bytes(data[:-1])

    stored, writer = await plain.open("one")
    await writer.write(EVENTS[-1:])
    await writer.close()

    assert stored.events == EVENTS[:-1]
    assert copies(log) == [data[start:-1]]
    assert log.read_bytes() == data


async def test_session_keeps_its_kind_of_file_when_the_setting_changes(store, plain, log):
    await keep(store, notes(0, 1))
    await keep(plain, notes(0, 1), session_id="two")

    for reader, session_id in ((plain, "one"), (store, "two")):
        _, writer = await reader.open(session_id)
        await writer.write(notes(1, 2))
        await writer.close()
        assert (await reader.read(session_id)).events == notes(0, 2)
        assert len(await reader.list()) == 2
    assert len(frames(log.read_bytes())) == 3
