"""One conversation, with an approval and a cancel, that every front end must play alike.

A driver is `play(project)`. It chooses its bundles with `project.profile`, sends the three
`TASKS` in turn, approves the one question, and cancels the second turn once `PARTIAL` shows.
"""

from support import call, calls

PATCH = "- {id: approval, merge: {ask: [write]}}\n"
TASKS = ("Save a note.", "Think it over.", "Are you there?")
PARTIAL, LAST = "Weighing", "Still here."
REPLIES = [
    calls(call("write", file_path="note.txt", content="kept")),
    {"text": "Saved."},
    {"text": f"{PARTIAL} options", "fault": "stall"},
    {"text": LAST},
]
