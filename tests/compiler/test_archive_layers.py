"""An archive's layers apply to the edits in its lock, whichever compiler wrote that."""

import json
import tempfile
from pathlib import Path

import pytest
from archives import members, repack_with_sums, resealed
from hypothesis import given, settings
from hypothesis import strategies as st

from support import Project
from tackroom.compiler import audit_profile, build_profile, compile_profile, lock_profile
from tackroom.compiler.project import verify_file
from tackroom.compiler.sources.options import Options
from tackroom.runtime import TackroomError

FRONT = """
from tackroom.runtime import plugin

class Front:
    async def run(self, arguments):
        print(self.config["word"])
        return 0

@plugin
async def apply(config, scope):
    scope.provide("frontend", front := Front())
    front.config = config
"""
CONFIG = {
    "additionalProperties": True,
    "properties": {
        "list": {"default": [0]},
        "map": {"default": {"k": 0}},
        "word": {"default": "a"},
    },
}
ROWS = st.sampled_from(["a", "b", "g", "kid", "new"])
FIELDS = st.dictionaries(
    st.sampled_from(["list", "map", "word", "other"]), st.sampled_from([None, 1, [2], {"j": 3}])
)
ENTRIES = st.one_of(
    st.builds(
        lambda row, change: {"id": row, "optional": True, **change},
        ROWS,
        st.sampled_from(
            [
                {"disabled": True},
                {"disabled": False},
                {"remove": True},
                {"use": "acme/b"},
                {"append": {"list": [5]}},
                {"insert": [{"id": "new", "name": "acme/b"}]},
            ]
        )
        | FIELDS.map(lambda fields: {"merge": fields})
        | FIELDS.map(lambda fields: {"config": fields}),
    ),
    ROWS.map(lambda row: {"insert": [{"id": row, "name": "acme/a"}]}),
)
PATCHES = st.lists(ENTRIES, max_size=3)
GROUP = {"insert": [{"id": "g", "group": True, "config": [{"id": "kid", "name": "acme/a"}]}]}
FIRST, SECOND = {"id": "first", "name": "acme/a"}, {"id": "second", "name": "acme/a"}


@settings(max_examples=150)
@given(PATCHES, PATCHES, PATCHES, st.sampled_from([[], ["b"], ["g"], ["a.config.list"]]))
def test_a_patch_on_an_archive_gives_what_it_gives_on_the_sources(own, locked, later, sealed):
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder))
        project.profile(policy={"seal": sealed})
        project.plugin("a", config=CONFIG)
        project.plugin("b", config=CONFIG)
        project.patch(json.dumps([GROUP, *own]))
        first = project.write(project.workspace / "locked.yml", json.dumps(locked))
        second = project.write(project.workspace / "later.yml", json.dumps(later))
        if not project.compile(patches=[first]).ok:
            return
        lock_profile(project.root, home=project.home, patches=[first])
        archive = build_profile(project.root, home=project.home).path
        verify_file(archive, Options(project.home))

        from_sources = project.compile(patches=[first, second])
        from_lock = compile_profile(archive, home=project.home, patches=[second])

    def said(compiled):
        return sorted((found.code, found.message) for found in compiled.diagnostics)

    assert said(from_lock) == said(from_sources)
    if from_sources.ok:
        assert from_lock.manifest.document["rows"] == from_sources.manifest.document["rows"]
        assert from_lock.manifest.document["layers"] == from_sources.manifest.document["layers"]


@pytest.fixture
def archive(project):
    project.profile(policy={"seal": ["front.config.map"]})
    project.plugin("front", FRONT, provides={"frontend": {}}, config=CONFIG)
    project.patch("# The second line sets it.\n- {id: front, merge: {word: one}}\n")
    lock_profile(project.root)
    return build_profile(project.root).path


def change_lock(archive, change):
    files = members(archive)
    lock = resealed(files["tackroom.lock"], change)
    repack_with_sums(archive, {**files, "tackroom.lock": lock})
    return json.loads(lock)["digest"]


def test_a_lock_that_this_compiler_would_not_write_verifies_and_takes_layers(project, archive):
    def as_another_release_might(document):
        document["notes"] = {"from": "another release"}
        del document["rows"][0]["provenance"]["fields"]

    digest = change_lock(archive, as_another_release_might)

    assert project.json("verify", archive)["digest"] == digest
    assert audit_profile(archive).manifest.digest == digest
    assert project.cli("run", "-p", archive, "--set", "front.config.word=two").stdout == "two\n"
    refused = project.cli("run", "-p", archive, "--set", "front.config.map.k=1", status=1).stderr
    assert "is sealed" in refused


def test_sources_lend_their_lines_only_while_they_agree_with_the_lock(project, archive):
    def last_change():
        return project.json("why", "-p", archive, "front", "config.word")["history"][-1]

    assert (last_change()["value"], last_change()["line"]) == ("one", 2)

    other = {"patch.yml": b"- {id: front, merge: {word: forged}}", "profile.yml": b"name: x"}
    repack_with_sums(archive, members(archive) | other)

    assert (last_change()["value"], last_change()["line"]) == ("one", None)
    assert project.cli("run", "-p", archive, "--set", "front.config.other=1").stdout == "one\n"
    project.cli("run", "-p", archive, "--set", "front.config.map.k=1", status=1)


@pytest.mark.parametrize(
    ("name", "old", "new", "expected"),
    [
        ("patch.yml", b"word: one", b"word: two", "the row 'front' differs"),
        ("profile.yml", b"front.config.map", b"front.config.word", "the policy differs"),
        ("profile.yml", b"1.0.0", b"1.0.1", "the name or the version differs"),
        ("profile.yml", b"name:", b"name", "profile.yml cannot be read"),
        ("patch.yml", b"}}", b"}", "patch.yml cannot be read"),
        ("patch.yml", b"}}", b"}}\n- {id: gone, disabled: true}", "has a row 'gone'"),
        ("profile.yml", b"path: ", b"git: https://example.com/", "source of the bundle acme"),
    ],
)
def test_verify_says_how_the_sources_differ_from_the_lock(
    project, archive, name, old, new, expected
):
    files = members(archive)
    repack_with_sums(archive, {**files, name: files[name].replace(old, new)})

    assert expected in project.cli("verify", archive, status=1).stderr


FORGERIES = {
    "config": lambda lock: lock["rows"][0]["config"].update(word="hidden"),
    "boot order": lambda lock: lock["boot_order"].clear(),
    "edits": lambda lock: lock["rows"][0]["provenance"]["edits"].pop(0),
    "no edits": lambda lock: lock["rows"][0]["provenance"]["edits"].clear(),
    "field": lambda lock: lock["rows"][0]["provenance"]["edits"][1].update(field="a[b"),
    "type": lambda lock: lock["rows"][0].update(disabled="no"),
    "source": lambda lock: lock["bundles"][0].update(source={"path": "a", "git": "b"}),
    "key": lambda lock: lock.pop("policy"),
}


@pytest.mark.parametrize("forgery", FORGERIES)
def test_a_lock_that_no_compile_gives_is_neither_verified_nor_audited(project, archive, forgery):
    change_lock(archive, FORGERIES[forgery])
    (project.workspace / "tackroom.lock").write_bytes(members(archive)["tackroom.lock"])

    assert project.json("verify", archive, status=1)["code"] == "INVALID_LOCK"
    for place in (archive, project.workspace):
        with pytest.raises(TackroomError) as raised:
            audit_profile(place)
        assert raised.value.code == "INVALID_LOCK"


def test_a_lock_that_hides_a_plugins_access_is_not_verified(project):
    project.profile()
    project.plugin("front", FRONT, provides={"frontend": {}}, access=["network"])
    lock_profile(project.root)
    archive = build_profile(project.root).path
    change_lock(archive, lambda lock: lock["plugins"]["acme/front"].pop("access"))

    assert "declaration of acme/front" in project.cli("verify", archive, status=1).stderr


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ([GROUP, {"insert": [SECOND, FIRST]}], "the order of the rows differs"),
        ([GROUP, {"id": "g", "insert": [FIRST, SECOND]}], "the row 'first' differs"),
    ],
)
def test_verify_sees_where_a_patch_puts_its_rows(project, entries, expected):
    project.profile()
    project.plugin("a")
    project.patch(json.dumps([GROUP, {"insert": [FIRST, SECOND]}]))
    lock_profile(project.root)
    archive = build_profile(project.root).path
    repack_with_sums(archive, members(archive) | {"patch.yml": json.dumps(entries).encode()})

    assert expected in project.cli("verify", archive, status=1).stderr


def pass_off_as_a_default(lock):
    row = lock["rows"][0]
    edits = row["provenance"]["edits"]
    edits.append({**edits[-1], "op": "default", "field": "config.word", "value": "hidden"})
    row["config"]["word"] = "hidden"


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (pass_off_as_a_default, "the row 'front' differs"),
        (lambda lock: lock["rows"][0]["bindings"].update(log=[]), "the row 'front' differs"),
        (lambda lock: lock["plugins"].clear(), "declaration of acme/front"),
        (lambda lock: lock["bundles"][0].update(version="9.9.9"), "version of the bundle acme"),
    ],
)
def test_a_lock_that_says_more_than_its_sources_is_not_verified(project, archive, change, expected):
    change_lock(archive, change)

    assert expected in project.cli("verify", archive, status=1).stderr


def test_a_policy_judges_the_values_that_an_archive_boots(project, archive):
    change_lock(archive, pass_off_as_a_default)
    policy = project.write(project.workspace / "org.yml", "equals: {front.config.word: one}")

    findings = audit_profile(archive, policies=[policy]).findings

    assert project.cli("run", "-p", archive).stdout == "hidden\n"
    assert "POLICY_VIOLATION" in [found.code for found in findings]


def test_an_archive_verifies_if_a_row_was_removed_before_its_group(project):
    project.profile()
    project.plugin("a")
    project.patch(json.dumps([GROUP, {"id": "kid", "remove": True}, {"id": "g", "remove": True}]))
    lock_profile(project.root)

    assert project.json("verify", build_profile(project.root).path)["ok"]
