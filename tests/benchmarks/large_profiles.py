"""Times `check` with thousands of seals, and `history` with 500 generations, as whole processes.

Run `python tests/benchmarks/large_profiles.py`. It exits 1 if a target is missed.
"""

import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from tackroom.compiler import lock_profile

SEALS, GENERATIONS, RUNS = (1000, 3000, 9000), 500, 3
TACKROOM = Path(sys.executable).with_name("tackroom")


def processor_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(root, *arguments):
    """The processor seconds of one command, and what it printed."""
    env = os.environ | {"TACKROOM_HOME": str(root / "home")}
    before = processor_seconds()
    done = subprocess.run([TACKROOM, *arguments], cwd=root, env=env, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{arguments} failed:\n{done.stderr[-2000:]}")
    return processor_seconds() - before, done.stdout


def median(root, *arguments):
    measure(root, *arguments)
    return statistics.median(measure(root, *arguments)[0] for _ in range(RUNS))


def write(root, files):
    for name, value in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(json.dumps(value, indent=1))


def sealing(root, count):
    """Each of `count` rows has one field sealed, and a CLI layer changes another."""
    schema = {"properties": {"size": {"type": "integer"}, "label": {"type": "string"}}}
    plugins = {"row": {"entry": "row:apply", "config": schema}}
    ids = [f"r{number}" for number in range(count)]
    rows = [{"id": row, "name": "big/row", "config": {"size": 1}} for row in ids]
    policy = {"seal": [f"{row}.config.size" for row in ids]}
    files = {
        "profile.yml": {"name": "big", "bundles": [{"path": "big"}], "policy": policy},
        "big/bundle.yml": {"name": "big", "version": "1.0.0", "plugins": plugins},
        "big/row.py": "",
        "patch.yml": [{"insert": rows}],
        "cli.yml": [{"id": row, "merge": {"label": "b"}} for row in ids],
    }
    write(root, files)
    return median(root, "check", "--patch", "cli.yml")


def listing(root):
    """Seconds for `history` as `lock` leaves the home, and then with the home's cache deleted."""
    write(root, {"profile.yml": {"name": "long", "bundles": ["base", "headless"]}})
    for number in range(1, GENERATIONS + 1):
        write(root, {"patch.yml": [{"id": "loop", "merge": {"max_steps": number}}]})
        lock_profile(root, home=root / "home")
    first, shown = measure(root, "history")
    assert shown.count("loop.config.max_steps") == GENERATIONS - 1
    shutil.rmtree(root / "home/cache")
    return first, measure(root, "history")[0]


def main():
    with tempfile.TemporaryDirectory(prefix="tackroom-bench-") as folder:
        seals = [sealing(Path(folder, str(count)), count) for count in SEALS]
        cached, uncached = listing(Path(folder, "long"))
    print("| Work | Processor time |\n|---|--:|")
    for count, seconds in zip(SEALS, seals, strict=True):
        print(f"| `check` with {count:,} seals | {seconds:.2f} s |")
    print(f"| `history` of {GENERATIONS} generations | {cached:.2f} s |")
    print(f"| The same, with its cache deleted | {uncached:.2f} s |")
    is_linear = seals[-1] / seals[0] <= SEALS[-1] / SEALS[0]
    return 0 if is_linear and cached < 1 else 1


if __name__ == "__main__":
    sys.exit(main())
