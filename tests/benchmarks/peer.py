"""Installs the real DeepSeek Harness, for the scripts beside this file."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
VERSION = "0.1.0-rc.8"
# Later releases of these do not boot with this dsh.
PINS = {
    "cordis": "4.0.1",
    "cordis-plugin-group": "1.0.1",
    "cordis-plugin-hmr": "1.0.16",
    "cordis-plugin-include": "1.0.6",
    "cordis-plugin-loader": "1.0.2",
    "cordis-plugin-timer": "1.1.3",
    "cosmokit": "1.8.2",
    "schemastery": "3.18.1",
}


def install_dsh():
    """The folder of an installation: $DSH_INSTALL, else build/dsh. It needs Node 22 or newer."""
    node = shutil.which("node") and subprocess.check_output(["node", "--version"], text=True)
    if not node or int(node[1:].split(".")[0]) < 22:
        sys.exit("dsh needs Node 22 or newer on PATH; conda-forge has it as `nodejs`")
    folder = Path(os.environ.get("DSH_INSTALL") or REPOSITORY / "build" / "dsh")
    if not (folder / "node_modules/.bin/dsh").exists():
        folder.mkdir(parents=True, exist_ok=True)
        overrides = {f"@deepseek-ai/{name}": version for name, version in PINS.items()}
        manifest = {"private": True, "dependencies": {"@deepseek-ai/dsh": VERSION}}
        (folder / "package.json").write_text(
            json.dumps({**manifest, "pnpm": {"overrides": overrides}})
        )
        subprocess.run(
            ["npx", "--yes", "pnpm@10", "install", "--node-linker=hoisted"], cwd=folder, check=True
        )
    return folder
