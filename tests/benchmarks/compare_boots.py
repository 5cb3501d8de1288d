"""Compares what `tackroom check` foretells with what the real dsh does when it starts."""

import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from dsh_boots import boot, scratch_environment
from dsh_plugins import CASES
from dsh_stacks import write

from tackroom.compiler.project import Project
from tackroom.compiler.sources.options import Options, Purpose

TACKROOM = Path(sys.executable).with_name("tackroom")
# Providers of `headless` without which dsh does not start, though `check` passes. The guide to dsh
# profiles says why.
EXCEPTIONS = {"agent-loop", "bash-sandbox"}


class Comparison:
    """Each method gives the ways in which the two differ."""

    def __init__(self, dsh, cache):
        self.dsh, self.cache = dsh, cache

    def check(self, home, profile, *flags):
        """The errors of the installed command."""
        command = [TACKROOM, "check", "--json", "-p", f"dsh:{profile}", "--dsh-install", self.dsh]
        environment = scratch_environment(home) | {"TACKROOM_HOME": str(self.cache)}
        done = subprocess.run([*command, *flags], env=environment, capture_output=True, text=True)
        found = json.loads(done.stdout)["diagnostics"]
        errors = [each["message"] for each in found if each["severity"] == "error"]
        assert bool(errors) == bool(done.returncode), done.stderr
        return errors

    def whole_profile(self, profile):
        """Also gives the rows that provide a service."""
        with tempfile.TemporaryDirectory() as folder:
            home = Path(folder)
            real = boot(self.dsh, home, profile)
            assert real.started, real.stderr
            faults = [f"{profile}: a false error: {error}" for error in self.check(home, profile)]
            options = Options(self.cache, dsh_install=self.dsh, use_home=False)
            compiled = Project(home / "profiles" / profile, options).attempt(Purpose.CHECK)
            mounts = compiled.outcome.forecast.mounts
            booted = {name: seen for name, seen in real.rows.items() if name in mounts}
            # dsh does not record which row had the loader mount one of these.
            mounted = [seen for name, seen in real.rows.items() if name not in mounts]
            indirect = {key for seen in mounted for key in seen["offers"]}
            if unread := indirect.difference(*(mounts[name].offers for name in booted)):
                faults.append(f"{profile}: no row was read to bring {unread}")
            for name, seen in booted.items():
                offers = mounts[name].offers.keys() - indirect
                read = {"needs": sorted(mounts[name].needs), "offers": sorted(offers)}
                if read != seen:
                    faults.append(f"{profile}: {name} has {seen}, but was read as {read}")
        print(f"{profile}: {len(booted)} booted rows, {len(faults)} faults", flush=True)
        return faults, [name for name, seen in booted.items() if seen["offers"]]

    def without(self, provider):
        with tempfile.TemporaryDirectory() as folder:
            home = Path(folder)
            patch = write(home / "off.yml", json.dumps([{"id": provider, "disabled": True}]))
            real = boot(self.dsh, home, "headless", [patch])
            errors = self.check(home, "headless", "--patch", patch)
        fault = differ(f"without {provider}", real, errors)
        if provider in EXCEPTIONS and not real.started:
            fault = f"{provider} is no exception any more" if errors else None
        return real.started, fault

    def small_profile(self, name):
        with tempfile.TemporaryDirectory() as folder:
            home = Path(folder)
            CASES[name].lay_out(home)
            errors, real = self.check(home, "case"), boot(self.dsh, home, "case")
        return real.started, differ(name, real, errors)


def differ(label, real, errors):
    if real.started and errors:
        return f"{label}: dsh starts, but check says {errors[0]}"
    if not real.started and not errors:
        return f"{label}: check passes, but dsh says {real.stderr[:600]}"
    return None


def in_turn(title, compare, names, jobs):
    with ThreadPoolExecutor(jobs) as pool:
        outcomes = list(pool.map(compare, names))
    faults = [fault for _, fault in outcomes if fault]
    refused = sum(not started for started, _ in outcomes)
    print(f"{title}: {len(names)} tried, {refused} do not start, {len(faults)} faults", flush=True)
    return faults


def compare_boots(dsh, jobs):
    """Print each part's figures, and give every fault."""
    with tempfile.TemporaryDirectory() as cache:
        comparison = Comparison(dsh, Path(cache))
        faults, _ = comparison.whole_profile("web")
        more, providers = comparison.whole_profile("headless")
        faults += more
        faults += in_turn("headless without one provider", comparison.without, providers, jobs)
        print(f"known exceptions among those: {', '.join(sorted(EXCEPTIONS))}")
        return faults + in_turn("small profiles", comparison.small_profile, list(CASES), jobs)
