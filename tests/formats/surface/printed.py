"""The JSON keys that each command prints, on a profile that gives each report something to say."""

import json
import subprocess
from pathlib import Path

import httpx
from driving import TACKROOM, keys, report, serving, tackroom, write

PROFILE = """
name: acme
version: 1.0.0
bundles: [base, headless, {path: ./bundles/acme}]
policy: {require: [permissions], seal: [permissions.config.preset]}
"""
BUNDLE = """
name: acme
version: 1.0.0
plugins:
  reach: {entry: "reach:apply", access: [network], requires: {tools: {}}}
"""
PLUGIN = """
from tackroom.runtime import plugin

@plugin
async def apply(config: object, scope): ...
"""
PATCH = """
- insert:
    - {id: reach, name: acme/reach, bind: {tools: tools}}
    - {id: team, group: true, config: [{id: spare, name: acme/reach, disabled: true}]}
    - {id: rules, name: base/prompt-section, config: {file: !path rules.md}}
    - id: scripted
      name: base/scripted
      config:
        replies:
          - {reasoning: Look., tool_calls: [{name: read, arguments: {file_path: rules.md}}]}
          - {text: Done.}
- {id: model, merge: {provider: scripted, model: demo}}
- {id: approval, merge: {ask: [write]}}
- {id: tool-grep, remove: true}
"""
CHANGE = "--set persona.config.text=Changed --set tool-bash.disabled=true"
MISTAKE = "--set modle.disabled=true --set permissions.config.preset=read-only"
REPORTS = [
    "lock",
    "build -o acme.tar.zst",
    "verify acme.tar.zst",
    "verify rules.md",
    "check",
    f"check {MISTAKE}",
    f"dump {MISTAKE}",
    f"dump {CHANGE}",
    "why model",
    "why model config.model",
    "why tool-grep",
    "audit",
    "audit --set approval.config.ask=[]",
    "graph",
    "plugins",
    f"lock --check {CHANGE}",
    f"diff {CHANGE}",
    f"lock {CHANGE}",
    "diff 1 2",
    "history",
    "rollback --dry-run",
    "rollback",
    "gc --keep 1 --dry-run",
    "test",
    "session list",
    "session show last",
    "session request last",
    "session verify last",
    "session verify --all",
    "session replay last -p .",
    f"session replay last -p . {CHANGE}",
    "session repair last",
    "session fork last",
]


def write_profile():
    write("profile.yml", PROFILE)
    write("patch.yml", PATCH)
    write("rules.md", "Be brief.")
    write("bundles/acme/bundle.yml", BUNDLE)
    write("bundles/acme/reach.py", PLUGIN)
    write("tests/smoke.yml", {"task": "Greet.", "replies": [{"text": "Hello."}]})


def facts():
    write_profile()
    events = subprocess.run(
        [TACKROOM, "run", "--json", "Go."], capture_output=True, text=True
    ).stdout
    yield from of_lines("run --json", events)
    yield from of_lines("session export", tackroom("session export last"))
    for line in REPORTS:
        if line == "history":
            tackroom(f"pin v2 {CHANGE}")
        subject = line.replace(CHANGE, "(changed)").replace(MISTAKE, "(mistaken)")
        subject = subject.replace(" -p .", "")
        for key in keys(report(line)):
            yield subject, key
    for key in keys(mock_log()):
        yield "mock-llm --log", key


def of_lines(subject, text):
    for event in map(json.loads, text.splitlines()):
        for key in keys(event):
            yield f"{subject}: {event['type']}", key


def mock_log():
    write("replies.json", [{"text": "Hello."}])
    request = {"stream": True, "tools": [{}], "messages": [{"role": "user", "content": "Hi."}]}
    with serving("mock-llm --script replies.json --log log.jsonl --log-bodies") as url:
        headers = {"authorization": "Bearer key"}
        httpx.post(f"{url}/chat/completions", json=request, headers=headers, trust_env=False)
    return json.loads(Path("log.jsonl").read_text())
