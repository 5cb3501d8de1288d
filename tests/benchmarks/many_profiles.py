"""Times `lock --check --all` on 1, 100 and 1,000 profiles under the example company's baseline.

Run `python tests/benchmarks/many_profiles.py`. It exits 1 if a target is missed.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples/company"
TACKROOM = Path(sys.executable).with_name("tackroom")
AGENTS, ENVIRONMENTS = ("support", "triage", "coder"), ("dev", "staging", "prod")
RUNS = {1: 9, 100: 5, 1000: 3}


def write_company(root, count):
    """Each profile has an agent, an environment and one value of its own."""
    shutil.copytree(EXAMPLE, root, ignore=shutil.ignore_patterns("profiles"))
    for number in range(count):
        folder = root / f"profiles/p{number}"
        folder.mkdir(parents=True)
        agent, environment = AGENTS[number % 3], ENVIRONMENTS[number // 3 % 3]
        ancestors = f"[../../agents/{agent}, ../../env/{environment}]"
        (folder / "profile.yml").write_text(f"name: p{number}\nextends: {ancestors}\n")
        (folder / "patch.yml").write_text(f"- {{id: loop, merge: {{max_steps: {number + 1}}}}}\n")


def measure(root, *arguments):
    """The wall seconds and the peak megabytes of one command."""
    env = os.environ | {"TACKROOM_HOME": str(root / "home")}
    start = time.perf_counter()
    process = subprocess.Popen([TACKROOM, *arguments], cwd=root, env=env, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments} failed in {root}")
    return time.perf_counter() - start, usage.ru_maxrss / 1000


def main():
    seconds, megabytes = {}, {}
    print("| Profiles | Time | Peak memory |\n|--:|--:|--:|")
    with tempfile.TemporaryDirectory(prefix="tackroom-bench-") as folder:
        for count, runs in RUNS.items():
            root = Path(folder, str(count))
            write_company(root, count)
            measure(root, "lock", "--all")
            each = [measure(root, "lock", "--check", "--all") for _ in range(runs)]
            seconds[count], megabytes[count] = map(statistics.median, zip(*each, strict=True))
            print(f"| {count:,} | {seconds[count]:.2f} s | {megabytes[count]:.0f} MB |")
    hundred, thousand = seconds[100] / seconds[1], seconds[1000] / seconds[100]
    print(f"100 over 1: {hundred:.1f} times. 1,000 over 100: {thousand:.1f} times.")
    return 0 if hundred <= 8 and thousand <= 12 and megabytes[1000] < 500 else 1


if __name__ == "__main__":
    sys.exit(main())
