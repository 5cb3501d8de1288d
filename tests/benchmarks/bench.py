"""Times an installed tackroom against the real dsh, as whole processes. Run it by `make bench`.

The two take turns against the same loopback model server. Every figure is a median.
"""

import argparse
import itertools
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from peer import REPOSITORY, VERSION, install_dsh

from tackroom.compiler.testing.mock_server import MockServer

# Starts a command from a small process, since a child's peak memory starts at its parent's.
MEASURE = """
import os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stdin=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 1024))
sys.exit(os.waitstatus_to_exitcode(status))
"""
# dsh's headless profile cannot resume, so this plugin makes its one new agent a resumed one.
RESUME = """
export const inject = ["agents"];
export function apply(ctx, config) {
  Object.getPrototypeOf(ctx.agents).create = function ({ agentOptions, setup }) {
    return this.resume({ resumeSessionId: config.id, agentOptions, setup });
  };
}
"""
HELLO = {"text": "Hello."}
READ = {"tool_calls": [{"name": "read", "arguments": {"file_path": "f{n}.txt"}}]}
LONG_TURN = [
    "--set",
    "loop.config.max_steps=20000",
    "--set",
    "model.config.context_window=100000000",
]


def install_tackroom():
    """From this checkout into a venv of its own, with bytecode compiled, as pip does for a user."""
    venv, pip = REPOSITORY / "build" / "bench-venv", ["-m", "pip", "install", "-qq"]
    if not venv.exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    shutil.rmtree(REPOSITORY / "build" / "lib", ignore_errors=True)
    subprocess.run(
        [venv / "bin/python", *pip, "-c", REPOSITORY / "constraints.txt", f"{REPOSITORY}[dsh]"],
        check=True,
    )
    return venv / "bin/tackroom"


class Bench:
    def __init__(self, folder, runs):
        self.folder, self.runs, self.lines = folder, runs, []
        self.ours, self.theirs = install_tackroom(), install_dsh() / "node_modules/.bin/dsh"
        self.work, self.profile = folder / "work", folder / "headless"
        self.work.mkdir()
        for number in range(1, 2001):
            (self.work / f"f{number}.txt").write_text(
                f"line of file {number:04}\n".rjust(64, ".") * 32
            )
        self.env = os.environ | {
            "TACKROOM_HOME": str(folder / "home"),
            "DSH_HOME": str(folder / "dsh"),
            "DSH_TELEMETRY_DISABLED": "1",
            "DEEPSEEK_API_KEY": "bench",
        }
        self.measure([self.ours, "init", self.profile])

    def measure(self, command, **env):
        """Seconds and peak MB of one process."""
        launcher = [sys.executable, "-S", "-c", MEASURE, *map(str, command)]
        done = subprocess.run(
            launcher, env=self.env | env, cwd=self.work, capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(f"{command} failed:\n{done.stderr[-2000:]}")
        return tuple(map(float, done.stdout.split()))

    def served(self, command, replies, least_bytes=0):
        """Also gives the time from each reply's end to the next request."""
        with MockServer(replies) as server:
            urls = dict.fromkeys(("DEEPSEEK_BASE_URL", "DEEPSEEK_SEARCH_BASE_URL"), server.base_url)
            figures = self.measure(command, **urls)
        steps = sorted((r for r in server.records if r["n"]), key=lambda record: record["n"])
        assert [r["verdict"] for r in steps] == ["ok"] * sum(r.get("repeat", 1) for r in replies)
        assert steps[-1]["size"] >= least_bytes, "the history was not sent"
        return figures, [b["received"] - a["finish"] for a, b in itertools.pairwise(steps)]

    def medians(self, *contenders, runs=None):
        """Run each in turn, after one round to warm up, and give the median of each figure."""
        rounds = [[run() for run in contenders] for _ in range((runs or self.runs) + 1)][1:]
        return [
            [statistics.median(f) for f in zip(*own, strict=True)]
            for own in zip(*rounds, strict=True)
        ]

    def report(self, work, ours, theirs, target, unit="ms"):
        scale, ratio = 1000 if unit == "ms" else 1, ours / theirs
        cells = [f"{value * scale:,.{int(value * scale < 10)}f} {unit}" for value in (ours, theirs)]
        verdict = "none"
        if target:
            verdict = f"{target}, {'met' if ratio <= target else 'missed'}"
        print(f"| {work} | {cells[0]} | {cells[1]} | {ratio:.2f} | {verdict} |", flush=True)

    def inspecting(self):
        def from_nothing():
            (self.profile / "tackroom.lock").unlink(missing_ok=True)
            with tempfile.TemporaryDirectory(dir=self.folder) as home:
                return self.measure([self.ours, "lock", "-p", self.profile], TACKROOM_HOME=home)

        fresh, why, check, dump = self.medians(
            from_nothing,
            lambda: self.measure([self.ours, "why", "-p", self.profile, "model", "config.model"]),
            lambda: self.measure([self.ours, "lock", "--check", "-p", self.profile]),
            lambda: self.measure([self.theirs, "--profile", "headless", "--dump-config"]),
            runs=self.runs * 3,
        )
        self.report("`why`, against `--dump-config`", why[0], dump[0], 0.6)
        self.report("`lock --check`, against the same", check[0], dump[0], 0.6)
        self.report("`lock` from nothing, against the same", fresh[0], dump[0], 1.0)

    def foretelling(self):
        check = [self.ours, "check", "-p", "dsh:web", "--dsh-install", self.theirs]

        def cold():
            with tempfile.TemporaryDirectory(dir=self.folder) as home:
                return self.measure(check, TACKROOM_HOME=home)

        dump, warm = self.medians(
            lambda: self.measure([self.theirs, "--profile", "web", "--dump-config"]),
            lambda: self.measure(check),
            runs=self.runs * 3,
        )
        [first] = self.medians(cold, runs=1)
        self.report("A warm `check` of dsh's `web`, against its dump", warm[0], dump[0], 2.0)
        self.report("The same with nothing cached", first[0], dump[0], None)

    def overlays(self, rows, layers, *, inserting=False):
        """Commands that dump `rows` rows and as many patches, spread over `layers` files.

        The profile's patch inserts the rows, in block style. If `inserting`, each file inserts its
        own share in flow style instead, and then patches those.
        """
        root = Path(tempfile.mkdtemp(dir=self.folder / "dsh" / "profiles"))
        schema = {"properties": {"size": {"type": "integer"}, "label": {"type": "string"}}}
        bundle = {
            "name": "big",
            "version": "1.0.0",
            "plugins": {"row": {"entry": "row:apply", "config": schema}},
        }
        inserts = "".join(
            f"    - id: r{n}\n      name: big/row\n"
            f"      config:\n        size: {n}\n        label: a\n"
            for n in range(rows)
        )
        files = {
            "ours/profile.yml": "{name: big, bundles: [path: big]}",
            "ours/big/bundle.yml": json.dumps(bundle),
            "ours/big/row.py": "",
            "ours/patch.yml": "[]" if inserting else f"- insert:\n{inserts}",
            "package.json": "{}",
            "cordis.patch.yml": "[]" if inserting else f"- insert:\n{inserts}",
        }
        flags = []
        for layer in range(layers):
            share = range(layer, rows, layers)
            if inserting:
                own = "    - {id: r%d, name: big/row, config: {size: 0, label: a}}\n"
                patch = "- {id: r%d, config: {size: 1, label: b}}\n"
                entries = ["- insert:\n", *(own % n for n in share), *(patch % n for n in share)]
            else:
                patch = "- id: r%d\n  config:\n    size: %d\n    label: b\n"
                entries = [patch % (n, layer) for n in share]
            files[f"{layer}.yml"] = "".join(entries)
            flags += ["--patch", root / f"{layer}.yml"]
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        return (
            lambda: self.measure([self.ours, "dump", "-p", root / "ours", *flags]),
            lambda: self.measure([self.theirs, "--profile", root.name, *flags, "--dump-config"]),
        )

    def composing(self):
        (self.folder / "dsh" / "profiles").mkdir(parents=True, exist_ok=True)
        ours, theirs = self.medians(*self.overlays(10_000, 100))
        self.report(
            "`dump` of 10,000 rows and 10,000 patches in 100 overlays", ours[0], theirs[0], 0.6
        )
        flow = self.medians(*self.overlays(10_000, 100, inserting=True))
        self.report("The same, inserted by the overlays in flow style", flow[0][0], flow[1][0], 0.6)
        more = [self.overlays(100_000, 100)[0], self.overlays(10_000, 1000)[0]]
        for what, large in zip(("rows", "layers"), self.medians(*more, runs=1), strict=True):
            self.lines.append((what, large, ours))

    def replying(self):
        def both(replies, runs=None):
            commands = (
                [self.ours, "run", "-p", "headless", "Hi"],
                [self.theirs, "--profile", "headless", "Hi"],
            )
            return self.medians(
                *(lambda c=c: self.served(c, replies)[0] for c in commands), runs=runs
            )

        def chunks(count):
            return [{"text": "word " * count, "chunks": count}]

        for work, replies, runs, seconds, memory in (
            ("One reply", [HELLO], None, 0.25, 0.35),
            ("One reply of 100,000 chunks", chunks(100_000), 3, 0.3, 0.5),
        ):
            ours, theirs = both(replies, runs)
            self.report(f"{work}, start to exit", ours[0], theirs[0], seconds)
            self.report(f"{work}, peak memory", ours[1], theirs[1], memory, "MB")
        [small] = self.medians(
            lambda: self.served([self.ours, "run", "-p", "headless", "Hi"], chunks(10_000))[0]
        )
        self.lines.append(("events", ours, small))

    def stepping(self):
        def long_turn(command):
            _, gaps = self.served(command, [{**READ, "repeat": 1005}, HELLO])
            return statistics.median(gaps[5:15]), statistics.median(gaps[-10:])

        ours = [self.ours, "run", "-p", "headless", *LONG_TURN]
        theirs = [self.theirs, "--profile", "headless"]
        mine, peer = self.medians(
            lambda: long_turn([*ours, "Read"]), lambda: long_turn([*theirs, "Read"]), runs=1
        )
        self.report("From a reply's end to the next request, at step 10", mine[0], peer[0], 0.4)
        self.report("The same at step 1,000", mine[1], peer[1], 0.25)

        def newest(home):
            return max(
                (self.folder / home).rglob("session.jsonl*"), key=os.path.getmtime
            ).parent.name

        (plugin := self.folder / "resume.mjs").write_text(RESUME)
        row = {"id": "resume", "name": plugin.as_uri(), "config": {"id": newest("dsh/sessions")}}
        (patch := self.folder / "resume.yml").write_text(json.dumps([{"insert": [row]}]))
        commands = (
            [*ours, "--resume", newest("home/sessions"), "Hi"],
            [*theirs, "--patch", patch, "Hi"],
        )
        mine, peer = self.medians(*(lambda c=c: self.served(c, [HELLO], 2e6)[0] for c in commands))
        self.report("Resume those 1,000 steps, plus one reply", mine[0], peer[0], 0.4)


def main():
    parts = ["inspecting", "foretelling", "composing", "replying", "stepping"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="tackroom-bench-") as folder:
        bench = Bench(Path(folder), options.runs)
        print(f"| Work | tackroom | dsh {VERSION} | Ratio | Target |\n|---|--:|--:|--:|---|")
        for part in options.only or parts:
            getattr(bench, part)()
    print("\n| Ten times the | Time | Memory |\n|---|--:|--:|")
    for what, large, small in bench.lines:
        print(f"| {what} | {large[0] / small[0]:.1f} times | {large[1] / small[1]:.1f} times |")


if __name__ == "__main__":
    main()
