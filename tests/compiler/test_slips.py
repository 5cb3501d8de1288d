"""No slip of one character in a key passes in silence."""

import re
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import Project
from tackroom.compiler import diff

PATCH = """\
- {id: permissions, merge: {preset: read-only}}
- id: approval
  append:
    deny: [bash]
- {id: openai, name: base/openai, merge: {headers: {X-Team: a}, extra_body: {seed: 1, top_k: 2}}}
- {id: openai, merge: {extra_body: {seed: null}, api_key: null}}
- {id: model, bind: {adapter: deepseek}, merge: {stop: null}}
- {id: tool-write, disabled: true}
- {id: tool-edit, remove: true}
- {id: absent, optional: true, disabled: true}
- {id: store, use: base/sqlite-store, config: {path: s.db}}
- insert:
    - id: team
      group: true
      config:
        - {id: rules, name: base/prompt-section, config: {text: Hi., order: 3}}
"""
# Each key, with the colon and the space after it.
PLACES = [at for key in re.finditer(r"[\w-]+: ?", PATCH) for at in range(key.start(), key.end())]


@pytest.fixture(scope="module")
def sound():
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder))
        project.patch(PATCH)
        compiled = project.compile()
        assert compiled.diagnostics == []
        yield project, compiled.manifest


@settings(max_examples=200)
@given(
    at=st.sampled_from(PLACES),
    kind=st.sampled_from(["drop", "add", "replace", "swap"]),
    char=st.sampled_from("aeSx_-.=;1"),
)
def test_a_slip_in_a_key_gives_a_diagnostic_or_a_difference(sound, at, kind, char):
    project, manifest = sound
    slipped = {
        "drop": PATCH[:at] + PATCH[at + 1 :],
        "add": PATCH[:at] + char + PATCH[at:],
        "replace": PATCH[:at] + char + PATCH[at + 1 :],
        "swap": PATCH[:at] + PATCH[at + 1] + PATCH[at] + PATCH[at + 2 :],
    }[kind]
    project.patch(slipped)
    compiled = project.compile()
    if compiled.diagnostics or compiled.manifest.digest == manifest.digest:
        return  # The same lock means the same: YAML needs no space in `merge:{`.
    assert any(change.kind != "origin" for change in diff(manifest, compiled.manifest)), slipped


@pytest.mark.parametrize(
    ("layer", "hint"),
    [
        ({"patch": "- {id: permissions, merge: {prest: null}}"}, "did you mean 'preset'?"),
        ({"patch": "- {id: permissions, merge: {preset read-only}}"}, "give it a value"),
        ({"patch": "- {id: model, bind: {adaptr: null}}"}, "did you mean 'adapter'?"),
        ({"sets": ["model.config.temprature=null"]}, "did you mean 'temperature'?"),
    ],
)
def test_deleting_a_key_that_nobody_knows_is_a_warning(project, layer, hint):
    project.patch(layer.get("patch", ""))
    [found] = project.compile(sets=layer.get("sets", ())).diagnostics
    assert (found.code, found.severity) == ("UNKNOWN_KEY", "warning")
    assert hint in found.hint
