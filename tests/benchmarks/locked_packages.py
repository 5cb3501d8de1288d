"""Times what a warm boot in a made environment adds to `run --locked`.

Run `python tests/benchmarks/locked_packages.py`. It exits 1 if the target is missed.
"""

import os
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TACKROOM = Path(sys.executable).with_name("tackroom")
RUNS, TARGET = 21, 0.15
BUNDLE = "{name: acme, version: 1.0.0, plugins: {p: {entry: 'p:apply', dependencies: [%s]}}}"
PLUGIN = "from tackroom.runtime import plugin\n@plugin\nasync def apply(config, scope): pass\n"


def write_profile(folder, *, locks_python):
    """With locked packages, its plugin needs one that this Python lacks."""
    (folder / "acme").mkdir(parents=True)
    (folder / "acme/bundle.yml").write_text(BUNDLE % ("greeting" if locks_python else "click"))
    (folder / "acme/p.py").write_text(PLUGIN)
    (folder / "patch.yml").write_text("- insert: [{id: p, name: acme/p}]")
    keys = f"extends: [shipped:demo]\nbundles: [path: ./acme]\npython: {{lock: {locks_python}}}"
    (folder / "profile.yml").write_text(f"name: timed\n{keys}\n")


def seconds(folder, env, *arguments):
    start = time.perf_counter()
    subprocess.run([TACKROOM, *arguments], cwd=folder, env=env, check=True, capture_output=True)
    return time.perf_counter() - start


def main():
    wheels = runpy.run_path(str(Path(__file__).parents[1] / "wheels.py"))
    with tempfile.TemporaryDirectory(prefix="tackroom-bench-") as scratch:
        index, here, made = (Path(scratch, name) for name in ("index", "here", "made"))
        index.mkdir()
        wheels["mirror_requirements"](index)
        wheels["publish"](index, "greeting", "1.0")
        env = os.environ | wheels["settings_for"](index, Path(scratch, "cache"))
        env |= {"TACKROOM_HOME": f"{scratch}/home", "PYTHONDONTWRITEBYTECODE": ""}
        times = {here: [], made: []}
        for folder in times:
            write_profile(folder, locks_python=folder is made)
            seconds(folder, env, "lock")
        for _ in range(RUNS + 1):
            for folder, taken in times.items():
                taken.append(seconds(folder, env, "run", "--locked", "hi"))
    without, within = (statistics.median(taken[1:]) for taken in times.values())
    print(f"In this Python: {without:.3f} s. In a made environment: {within:.3f} s.")
    print(f"Added: {within - without:.3f} s. The first run there: {times[made][0]:.1f} s.")
    return 0 if within - without <= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
