"""Each task of the starter suite fails as it stands, and passes after its scripted solution."""

import pytest

from support import REPOSITORY
from tackroom.compiler import compile_profile
from tackroom.compiler.testing.recording import record
from tackroom.compiler.testing.scenarios import read_scenarios

SUITE = REPOSITORY / "examples/coding-tasks"
TASKS = read_scenarios(SUITE)


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
async def test_a_check_fails_before_the_solution_and_passes_after(task):
    distribution = compile_profile(SUITE).distribution

    before = await record(distribution, task._replace(replies=[{"text": "Done."}]))
    after = await record(distribution, task)

    assert before.unmet and not before.faults
    assert (after.faults, after.unmet) == ([], [])
