"""Prints the public surface of the installed tackroom, or some parts of it, as JSON.

    PATH/TO/RELEASE/bin/python tests/formats/surface > tests/formats/release-VERSION/surface.json

Each part maps a subject, such as a function or a command, to plain facts about it. A fact that
starts with "requires" is a demand on the user, which may go but may not come. Any other is an
offer, which may come but may not go. This runs on every release, so it uses nothing private.
"""

import collections
import contextlib
import importlib
import json
import os
import sys
import tempfile

PARTS = ("python", "flags", "printed", "routes", "shipped")


def describe(part):
    subjects = collections.defaultdict(set)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["TACKROOM_HOME"] = os.path.join(folder, "home")
        for subject, fact in importlib.import_module(part).facts():
            subjects[subject].add(fact)
    return {subject: sorted(facts) for subject, facts in sorted(subjects.items())}


if __name__ == "__main__":
    print(json.dumps({part: describe(part) for part in sys.argv[1:] or PARTS}, indent=1))
