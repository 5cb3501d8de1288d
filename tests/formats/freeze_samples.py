"""Makes what a user of a release would have stored, with that release's own command.

    python tests/formats/freeze_samples.py PATH/TO/RELEASE/bin/tackroom

It writes `release-VERSION/` beside this file. Run it once for a release, and never again.
"""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

# Sessions record their workspace, so it has a name that says nothing about the machine.
SCRATCH = Path("/tmp/sample")
HOME, PROFILE, WORKSPACE = SCRATCH / "home", SCRATCH / "acme-agent", SCRATCH / "work"
TACKROOM = sys.argv[1]
ENV = {"PATH": os.defpath, "TACKROOM_HOME": str(HOME), "DEEPSEEK_API_KEY": "test-key"}

POLICY = """\
policy:
  require: [permissions]
  seal: [permissions.config.preset]
"""
PATCH = """\
- insert:
    - {id: house-rules, name: base/prompt-section, config: {file: !path rules.md}}
"""
REPLIES = [
    {
        "reasoning": "Read it, and count.",
        "tool_calls": [
            {"name": "read", "arguments": {"file_path": "note.txt"}},
            {"name": "acme_count", "arguments": {"text": "a be sea deep"}},
        ],
    },
    {"text": "It says to ship on Friday."},
]
# One front end runs at a time, and the rows that need a server stay off until a test turns them on.
EVERYTHING_PATCH = """\
- {id: acp, disabled: true}
- {id: chat, disabled: true}
- {id: web, disabled: true}
- {id: store, use: base/jsonl-store}
- insert:
    - {id: notes, name: mcp/stdio, disabled: true, config: {command: notes-server}}
"""


def tackroom(*arguments, cwd=PROFILE, **env):
    command = [TACKROOM, *map(str, arguments)]
    return subprocess.check_output(command, cwd=cwd, env=ENV | env, text=True)


def append(path, text):
    path.write_text(path.read_text() + text)


def make_profile():
    """Generation 1 is the pin `v1`. Generation 2 differs in its patch, its file and its bundle."""
    tackroom("init", PROFILE, cwd=SCRATCH)
    tackroom("bundle", "new", "bundles/acme")
    append(PROFILE / "profile.yml", POLICY)
    append(PROFILE / "patch.yml", PATCH)
    (PROFILE / "rules.md").write_text("Answer in English.\n")
    tackroom("lock")
    tackroom("pin", "v1")

    append(PROFILE / "patch.yml", "- {id: acme-tool, merge: {min_length: 2}}\n")
    append(PROFILE / "bundles/acme/tool.py", "\n\n# Reviewed.\n")
    (PROFILE / "rules.md").write_text("Answer in plain English.\n")
    tackroom("lock")


@contextlib.contextmanager
def mock_llm():
    script = SCRATCH / "replies.yml"
    script.write_text(json.dumps(REPLIES))
    command = [TACKROOM, "mock-llm", "--script", script]
    with subprocess.Popen(command, env=ENV, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.terminate()


def make_session(store, samples):
    """Run a turn on a store, and keep what the session must read as."""
    choice = ["-p", PROFILE, "--set", f"store.use=base/{store}-store"]
    with mock_llm() as url:
        tackroom("run", *choice, "What does the note say?", cwd=WORKSPACE, DEEPSEEK_BASE_URL=url)
    exported = tackroom("session", "export", "last", *choice)
    (samples / f"session-{store}.jsonl").write_text(exported)


def make_everything(samples):
    folder = SCRATCH / "everything"
    folder.mkdir()
    plugins = json.loads(tackroom("plugins", "--json", cwd=SCRATCH))
    others = {plugin["name"].split("/")[0] for plugin in plugins} - {"base"}
    profile = {"name": "everything", "version": "1.0.0", "bundles": ["base", *sorted(others)]}
    (folder / "profile.yml").write_text(json.dumps(profile))
    (folder / "patch.yml").write_text(EVERYTHING_PATCH)
    elsewhere = {"cwd": folder, "TACKROOM_HOME": str(SCRATCH / "other-home")}
    tackroom("lock", **elsewhere)
    tackroom("build", "-o", samples / "everything.tar.zst", **elsewhere)


def without_owner(entry):
    return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main():
    version = tackroom("--version", cwd=None).split()[-1]
    samples = SCRATCH / "samples"
    for folder in (SCRATCH, WORKSPACE, samples):
        folder.mkdir()
    (WORKSPACE / "note.txt").write_text("Ship on Friday.\n")

    make_profile()
    tackroom("build", "-o", samples / "acme-agent.tar.zst")
    tackroom("build", "--format", "wheel", "-o", samples)
    make_session("jsonl", samples)
    make_session("sqlite", samples)
    make_everything(samples)
    shutil.copytree(PROFILE, samples / "profile", ignore=shutil.ignore_patterns(".tackroom"))
    with tarfile.open(samples / "home.tar.xz", "w:xz") as home:
        for name in ("history", "sessions", "store"):
            home.add(HOME / name, name, filter=without_owner)

    shutil.copytree(samples, Path(__file__).with_name(f"release-{version}"))
    shutil.rmtree(SCRATCH)


if __name__ == "__main__":
    main()
