"""Nothing that a release made public is gone, or has changed in a way that breaks its users.

`surface/` describes the installed tackroom, and each release keeps its description. Never edit one.
"""

import json
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
RELEASES = {
    path.parent.name: json.loads(path.read_bytes()) for path in HERE.glob("release-*/surface.json")
}


def describe(part, change=""):
    """Describe a part of today's surface, in a process that first runs `change`."""
    script = f"{change}\nimport runpy\nrunpy.run_path({str(HERE / 'surface')!r}, None, '__main__')"
    done = subprocess.run([sys.executable, "-c", script, part], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)[part]


def breaks(released, today):
    """Each offer that is gone, and each new demand of a subject that was released."""
    for subject, facts in released.items():
        before, after = set(facts), set(today.get(subject, ()))
        for fact in sorted(before - after):
            if not fact.startswith("requires "):
                yield f"{subject}: lost '{fact}'"
        for fact in sorted(after - before):
            if fact.startswith("requires "):
                yield f"{subject}: gained '{fact}'"


@pytest.mark.parametrize("part", RELEASES["release-0.1.0"])
def test_what_was_released_is_still_there(part):
    today = describe(part)
    for name, surface in RELEASES.items():
        found = list(breaks(surface[part], today))
        assert not found, "\n".join([f"since {name}:", *found])


CHANGES = """
from tackroom.runtime import session
from tackroom.runtime.seams import sessions, tools

session.__all__.remove("close_calls")
del sessions.Store.salvage
tools.EXECUTE.name = "tools/run"
session.text_of = lambda blocks: ""
session.user_message = lambda text, *, plugin, **details: None

session.__all__.append("added")
session.added = lambda needed: None
tools.Tools.hide = lambda self, scope, hidden=None, *, added=False: None
"""


def test_breaking_changes_are_named_and_additions_are_not():
    found = breaks(RELEASES["release-0.1.0"]["python"], describe("python", CHANGES))

    subjects = {line.partition(":")[0].removeprefix("tackroom.runtime.") for line in found}
    assert subjects == {
        "session",
        "session.close_calls",
        "session.text_of",
        "session.user_message",
        "seams.sessions.Store",
        "seams.sessions.Store.salvage",
        "seams.tools.EXECUTE",
    }
