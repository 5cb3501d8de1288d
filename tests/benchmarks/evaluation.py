"""Times `tackroom eval` of 200 trials, against a loopback model that waits a second."""

import json
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from prompted import PromptedModel

from support import Project

SCENARIOS, RUNS, JOBS, REPEATS = 10, 20, 16, 3


def main():
    with tempfile.TemporaryDirectory() as scratch, PromptedModel(lambda _: "42", 1) as model:
        project = Project(Path(scratch))
        project.env["NO_FORKS"] = "1"  # Its imports are part of what is timed.
        project.use_server(model)
        for number in range(SCENARIOS):
            scenario = {
                "task": "Add.",
                "files": {"a.txt": "40"},
                "expect": {"answer_matches": "42"},
            }
            project.write(f"tests/s{number}.yml", json.dumps(scenario))
        project.cli("eval", "--runs", "1", "--jobs", JOBS)  # To warm up.
        walls, processor = [], []
        for _ in range(REPEATS):
            started, used = time.monotonic(), processor_seconds()
            [target] = project.json("eval", "--runs", RUNS, "--jobs", JOBS)["targets"]
            walls.append(time.monotonic() - started)
            processor.append(processor_seconds() - used)
            assert target["passed"] == SCENARIOS * RUNS
    print(f"{SCENARIOS * RUNS} trials with --jobs {JOBS}, the median of {REPEATS} runs")
    print(f"wall {statistics.median(walls):.1f} s ({min(walls):.1f} to {max(walls):.1f})")
    print(f"processor {statistics.median(processor):.1f} s")


def processor_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    main()
