import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

from support import ask, call, calls, results

UNCONFINED = "- {id: permissions, merge: {preset: danger-full-access}}\n"


@pytest.fixture(autouse=True)
def unconfined(project):
    """These tests hold on machines without a sandbox too."""
    project.patch(UNCONFINED)


async def test_exit_code_signal_and_time_out_are_separate_facts(use):
    async def facts(command, **more):
        code, text = await use("bash", command=command, **more)
        return code, text, *(use.last.value[key] for key in ("exitCode", "signal", "timedOut"))

    assert await facts("true") == (None, "[no output]", 0, None, False)
    failed = await facts("echo out; echo err >&2; exit 3")
    assert failed == (None, "out\nerr\n[exit code 3]", 3, None, False)
    assert await facts("kill -USR1 $$") == (None, "[ended by SIGUSR1]", None, "SIGUSR1", False)
    polite = await facts("trap 'exit 0' TERM; sleep 60 & wait", timeout_ms=500)
    assert polite == (None, "[timed out after 500 ms]", 0, None, True)


async def test_a_command_runs_in_its_workdir_with_no_input(project, use):
    (project.workspace / "sub").mkdir()

    _, text = await use("bash", command="cat; [ -c /dev/stdin ] && pwd -P", workdir="sub")

    assert text == str((project.workspace / "sub").resolve())
    assert await use("bash", command="yes | head -1") == (None, "y")
    assert await use("bash", command="echo late > >(sleep 0.01; cat)") == (None, "late")
    assert (await use("bash", command="true", workdir="absent"))[0] == "FS_NOT_FOUND"
    assert (await use("bash", command="#" * 3_000_000))[0] == "SPAWN_FAILED"


async def test_huge_output_is_saved_whole_in_bounded_memory(use):
    await use("bash", command="true")
    tracemalloc.start()
    try:
        _, text = await use("bash", command="echo first; yes | head -c 30000000; echo last; exit 1")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    saved = Path(use.last.value["outputFile"])
    assert text.startswith("first\ny\n") and text.endswith("y\nlast\n[exit code 1]")
    assert len(text.encode()) <= 50_000 and str(saved) in text and peak < 5_000_000
    assert saved.stat().st_size == 30_000_011 and [*saved.parent.iterdir()] == [saved]


async def test_output_stays_bounded_with_nowhere_to_save_it(project, drive):
    project.patch(UNCONFINED + "- {id: spill, disabled: true}")
    async with drive() as use:
        code, text = await use("bash", command=r"head -c 40000 /dev/zero | tr '\0' '\377'")

    assert code is None and len(text.encode()) <= 50_000 and "was not saved" in text


async def test_background_runs_are_offered_only_beside_a_jobs_provider(project, drive):
    async with drive() as use:
        assert (await use("bash", command="true", run_in_background=True))[0] == "INVALID_ARGS"

    source = """
        from tackroom.runtime import plugin

        class Jobs:
            def start(self, call, kind, label, work):
                self.output = []
                self.task = call.agent.scope.spawn(work(self.output.append))
                return f"{kind}-1"

        @plugin
        async def apply(config: object, scope):
            scope.provide("jobs", Jobs())
    """
    project.plugin("jobs", source, provides={"jobs": {"version": "1.0.0"}})
    async with drive() as use:
        _, text = await use("bash", command="echo é; exit 4", run_in_background=True)
        jobs = use.app.get("jobs", object)

        assert text == "Started the job bash-1."
        assert await jobs.task == ("completed", "exit code 4") and "".join(jobs.output) == "é\n"


async def test_a_scripted_run_fixes_a_failing_test(project):
    project.profile("base")
    project.patch("" if sys.platform == "linux" else UNCONFINED)
    project.write(project.workspace / "shop/prices.py", "def total(xs):\n    return sum(xs[1:])\n")
    project.write(
        project.workspace / "test_prices.py",
        """
        import unittest
        from shop.prices import total

        class Total(unittest.TestCase):
            def test_every_price_counts(self):
                self.assertEqual(total([1, 2]), 3)
        """,
    )
    if shutil.which("git"):
        subprocess.run(["git", "init", "-q"], cwd=project.workspace, check=True)
    test = call("bash", command=f"'{sys.executable}' -m unittest")
    replies = [
        calls(test),
        calls(call("grep", pattern="def total"), call("read", file_path="shop/prices.py")),
        calls(call("edit", file_path="shop/prices.py", old_string="xs[1:]", new_string="xs"), test),
        {"text": "Fixed."},
    ]

    async with project.agent(replies) as agent:
        assert (await ask(agent, "Fix the test."))["kind"] == "completed"

    codes, (before, found, _, _, after) = zip(*results(agent.session), strict=True)
    assert codes == (None,) * 5 and found == "shop/prices.py:1:def total(xs):"
    assert "2 != 3" in before and before.endswith("[exit code 1]") and after.endswith("OK")
