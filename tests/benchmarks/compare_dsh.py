"""Compares tackroom with the real dsh. Run it by `make compare-dsh`.

`dump --json` is held to `dsh --dump-config` on dsh's own profiles, seeded random layer stacks, and
each patch file in `--corpus DIR`. Then `check` is held to what happens when dsh starts.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
from compare_boots import compare_boots
from dsh_stacks import lay_out
from peer import install_dsh

TACKROOM = Path(sys.executable).with_name("tackroom")

# dsh's dump is read by dsh's own YAML library, so that no code under test takes part.
TO_JSON = """
const yaml = require("js-yaml");
const construct = (text) => ({$js: text});
const js = new yaml.Type("tag:yaml.org,2002:js", {kind: "scalar", construct});
const schema = yaml.JSON_SCHEMA.extend([js]);
const rows = yaml.load(require("fs").readFileSync(0, "utf8"), {schema});
const names = {Infinity: "inf", "-Infinity": "-inf", NaN: "nan"};
const finite = (_, v) => (typeof v === "number" && names[v] ? {$float: names[v]} : v);
console.log(JSON.stringify(rows ?? [], finite));
"""
IDS = ["a", "b", "c", "d", "g", "h", "7", "'7'", "7.0", "true", "1", "0", "''"]
SCALARS = ["off", "no", "010", "0x1F", "-0o7", "0b11", "1_000", "1e3", "1.", ".5", "-.5", "1e999"]
SCALARS += ["1e21", "0.00001", ".inf", "12:30", "2026-01-02", "~", "''", "True", '"false"']
SCALARS += ["9007199254740993", "text", '"\\u00e9\\n"', "'it''s'", "http://x/y?z=1", "./local.js"]
SCALARS += ["!!js a.b", "!!js 'x ? 1 : 2'", "!!str 5", "! 5", "!!float 2", "[!!js p ? q : r]"]
FLAGS = ["true", "true", "false", "null", "no", "'false'", "0", "[]", "!!js off"]
BROKEN = [
    "",
    "id: a",
    "- a",
    "- insert: {id: a}",
    "- insert: [~]",
    "- insert: xy",
    "- {id: a, id: b}",
]
BROKEN += ["- {id: a, x: !js 1}", "- {id: a, x: !!int x}", "[]\n- {id: a}", "- {id: a}\n---\n"]


class Stacks:
    """Random layers, in which ids collide often."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick, self.anchors = self.random.choice, []

    def chance(self, share):
        return self.random.random() < share

    def some(self, make, most):
        return [make() for _ in range(self.random.randint(0, most))]

    def value(self, depth=0):
        if depth > 1 or self.chance(0.6):
            return self.pick(SCALARS)
        if self.chance(0.3):
            return f"[{', '.join(self.some(lambda: self.value(depth + 1), 2))}]"
        keys = self.random.sample(["x", "y", "010", "<<", "~", "1.50", "1e-7", "[p, q]"], 2)
        return "{" + ", ".join(f"{key}: {self.value(depth + 1)}" for key in keys) + "}"

    def rows(self, depth):
        return f"[{', '.join(self.some(lambda: self.row(depth + 1), 3))}]"

    def fields(self, depth):
        """The fields of a row or an entry, in the order in which they are written."""
        fields = (
            [("id", self.pick(IDS[:6] if self.chance(0.85) else IDS))] if self.chance(0.95) else []
        )
        if self.chance(0.8 if depth else 0.15):
            fields.append(("name", self.pick(["p", "p", "q", "./r.js"])))
        if self.chance(0.35 if depth else 0.15):
            fields.append(("group", self.pick(FLAGS[:3] if self.chance(0.8) else FLAGS)))
        if self.chance(0.6):
            fields.append(
                ("config", self.rows(depth) if depth < 3 and self.chance(0.45) else self.value())
            )
        for key in ("disabled", "disable", "inject"):
            if self.chance(0.15):
                fields.append((key, self.pick(FLAGS)))
        return fields

    def row(self, depth):
        if self.anchors and self.chance(0.08):
            return f"*{self.pick(self.anchors)} "
        text = "{" + ", ".join(f"{key}: {value}" for key, value in self.fields(depth)) + "}"
        if self.chance(0.15):
            self.anchors.append(f"r{len(self.anchors)}")
            return f"&{self.anchors[-1]} {text}"
        return text

    def entry(self):
        if self.chance(0.45):
            fields = [("id", self.pick(IDS[:6]))] * self.chance(0.3) + [("insert", self.rows(0))]
        else:
            fields = self.fields(0) + [("note", "!!js on ? 'x' : 'y'")] * self.chance(0.1)
        return "- " + ("\n  ".join(f"{key}: {value}" for key, value in fields) or "{}")

    def layer(self):
        self.anchors = []
        if self.chance(0.02):
            return self.pick(BROKEN)
        text = "\n".join(self.some(self.entry, 6)) or "[]"
        return "\ufeff" + text.replace("\n", "\r\n") if self.chance(0.1) else text + "\n"

    def stack(self):
        bundles = self.some(lambda: None if self.chance(0.01) else self.layer(), 3)
        bundles += bundles[:1] * self.chance(0.1)
        return (
            bundles,
            self.layer(),
            self.layer() if self.chance(0.6) else None,
            self.some(self.layer, 2),
        )


def compare(label, install, dsh, profile, stack=None, patches=()):
    """Say whether dsh took the layers, and how the two differ, if they do."""
    with tempfile.TemporaryDirectory() as home:
        if stack:
            patches = lay_out(Path(home), *stack)[1]
        flags = [str(part) for path in patches for part in ("--patch", path)]
        environment = os.environ | {
            "DSH_HOME": home,
            "DSH_TELEMETRY_DISABLED": "1",
            "TACKROOM_HOME": home,
        }

        def run(*command, text=None):
            return subprocess.run(
                command, env=environment, cwd=install, input=text, capture_output=True, text=True
            )

        theirs = run(dsh, "--profile", profile, *flags, "--dump-config")
        ours = run(TACKROOM, "dump", "--json", "-p", f"dsh:{profile}", "--dsh-install", dsh, *flags)
        if "Traceback" in ours.stderr or bool(theirs.returncode) != bool(ours.returncode):
            return (
                False,
                f"{label}: exits {theirs.returncode} and {ours.returncode}\n{ours.stderr[-600:]}",
            )
        if theirs.returncode:
            return False, None
        rows = run("node", "-e", TO_JSON, text=theirs.stdout).stdout
        same = (
            len(
                {
                    json.dumps(json.loads(text, parse_int=float), sort_keys=True)
                    for text in (rows, ours.stdout)
                }
            )
            == 1
        )
        return True, None if same else f"{label}: the rows differ"


def compare_dumps(install, dsh, stacks, corpus, workers):
    """Print the figures, and give every fault."""
    jobs = [(name, install, dsh, name) for name in ("web", "headless")]
    for path in sorted(corpus.absolute().glob("*.yml")) if corpus else ():
        jobs.append((path.name, install, dsh, "web", None, [path]))
    jobs += [(f"seed {seed}", install, dsh, "case", Stacks(seed).stack()) for seed in range(stacks)]
    with ThreadPoolExecutor(workers) as pool:
        outcomes = list(pool.map(lambda job: compare(*job), jobs))
    faults = [fault for _, fault in outcomes if fault]
    composed = sum(took and not fault for took, fault in outcomes)
    print(f"{len(jobs) - len(faults)} of {len(jobs)} agree: {composed} composed, the rest refused")
    return faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("dumps", "boots"))
    parser.add_argument("--stacks", type=int, default=500)
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="comparisons at a time")
    parser.add_argument("--corpus", type=Path, help="a folder of patch files to apply over `web`")
    parser.add_argument("--dsh", type=Path, help="another dsh executable to compare the dumps with")
    options, install = parser.parse_args(), install_dsh()
    dsh, faults = install / "node_modules/.bin/dsh", []
    if options.only != "boots":
        faults += compare_dumps(
            install, options.dsh or dsh, options.stacks, options.corpus, options.jobs
        )
    if options.only != "dumps" and not options.dsh:
        faults += compare_boots(dsh, options.jobs)
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
