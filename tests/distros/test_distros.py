"""Guards each shipped distribution with the code behind `tackroom test`."""

import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from support import REPOSITORY
from tackroom.compiler import compile_profile
from tackroom.compiler.testing.recording import record
from tackroom.compiler.testing.scenarios import read_scenarios
from tackroom.compiler.testing.snapshots import lock_snapshot

DISTROS = sorted(
    p for p in (REPOSITORY / "distros").iterdir() if p.is_dir() and p.name != "__pycache__"
)


class Text(SingleFileSnapshotExtension):
    _write_mode = WriteMode.TEXT
    file_extension = "txt"


@pytest.fixture
def snapshot(snapshot):
    return snapshot.use_extension(Text)


@pytest.mark.parametrize("folder", DISTROS, ids=lambda folder: folder.name)
async def test_distro(folder, snapshot):
    compiled = compile_profile(folder)
    assert compiled.diagnostics == []
    assert lock_snapshot(compiled.lock) == snapshot(name="manifest")
    for name, scenario in read_scenarios(folder).items():
        recording = await record(compiled.distribution, scenario)
        assert recording.faults == []
        assert recording.text == snapshot(name=name)
