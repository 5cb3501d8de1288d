"""Boots the real dsh, with a plugin inside that writes down what each row needs and offers."""

import json
import os
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

PROBE = """
import { writeFileSync } from "node:fs";

export function apply(ctx, config) {
  const loader = ctx.get("loader");
  // A row that another mounts through the loader has a random id, and is listed all the same.
  loader.await().then(() => {
    const rows = {};
    for (const { options, fiber } of loader.entries()) {
      if (fiber) rows[options.id] = { needs: Object.keys(fiber.inject).sort(), offers: [] };
    }
    for (const key of Reflect.ownKeys(ctx.reflect.store)) {
      const { name, fiber } = ctx.reflect.store[key];
      rows[fiber.entry?.options.id]?.offers.push(name);
    }
    for (const row of Object.values(rows)) row.offers.sort();
    writeFileSync(config.file, JSON.stringify(rows));
    // If dsh gives up, it unloads this plugin before the time is up.
    ctx.effect(() => {
      const timer = setTimeout(() => process.exit(config.status), 1000);
      return () => clearTimeout(timer);
    });
  }).catch(() => {});
}
"""
ARGUMENTS = {"web": ["--no-open", "--host", "127.0.0.1", "--port", "0"], "headless": ["hello"]}
STILL_UP = 42  # The status with which the probe ends a dsh that has started.


class Boot(NamedTuple):
    started: bool
    rows: dict
    stderr: str


def scratch_environment(home):
    """No key or setting of this machine reaches dsh."""
    homes = dict.fromkeys(("HOME", "DSH_HOME", "TACKROOM_HOME"), str(home))
    return {"PATH": os.environ["PATH"], "DSH_TELEMETRY_DISABLED": "1", **homes}


def boot(dsh, home, profile, patches=()):
    """Start a profile against a model that never answers, and stop it once it is up."""
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as model:
        probe, patch, seen = (Path(folder, name) for name in ("probe.mjs", "probe.yml", "seen"))
        probe.write_text(PROBE)
        config = {"file": str(seen), "status": STILL_UP}
        row = {"id": "probe", "name": probe.as_uri(), "config": config}
        patch.write_text(json.dumps([{"insert": [row]}]))
        url = f"http://127.0.0.1:{model.getsockname()[1]}"
        environment = scratch_environment(home) | {
            "DEEPSEEK_API_KEY": "none",
            "DEEPSEEK_BASE_URL": url,
            "DEEPSEEK_SEARCH_BASE_URL": url,
        }
        flags = [part for path in (*patches, patch) for part in ("--patch", path)]
        done = subprocess.run(
            [dsh, "--profile", profile, *flags, *ARGUMENTS.get(profile, ())],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=180,
        )
        rows = json.loads(seen.read_text()) if seen.exists() else {}
        return Boot(done.returncode == STILL_UP, rows, done.stderr)
