"""`init`, `bundle`, `plugins`, `schema` and `test`."""

import json
import subprocess
import sys

import attrs
import jsonschema
import pytest

from support import REPOSITORY
from tackroom.compiler.sources.bundles import shipped_plugins
from tackroom.runtime.kernel.importer import import_entry
from tackroom.runtime.manifest.content import Content


def test_a_new_bundle_is_listed_once_and_its_own_test_passes(project):
    project.profile("base", "headless", {"path": "bundles/listed"})
    project.cli("bundle", "new", "bundles/listed")
    project.cli("bundle", "new", "bundles/my-tools")
    assert (project.root / "profile.yml").read_text().count("path:") == 2
    assert (
        "nothing was written" in project.cli("bundle", "new", "bundles/my-tools", status=1).stderr
    )
    project.cli("check", "--strict")
    command = [sys.executable, "-m", "pytest", "-q", "bundles/my-tools"]
    assert (
        "1 passed"
        in subprocess.run(command, cwd=project.root, capture_output=True, text=True).stdout
    )


@pytest.mark.parametrize(
    ("before", "added"),
    [
        (
            "# ours\nbundles:  # in order\n  - base  # first\n  # last\nname: x\n",
            "# ours\nbundles:  # in order\n  - base  # first\n  - headless\n  # last\nname: x\n",
        ),
        ("name: x\r\nbundles:\r\n- base\r\n", "name: x\r\nbundles:\r\n- base\r\n- headless\r\n"),
        ("name: x\nbundles: [base]  # flow\n", "name: x\nbundles: [base, headless]  # flow\n"),
        ('{"name": "x", "bundles": ["base"]}', '{"name": "x", "bundles": ["base", "headless"]}'),
    ],
)
def test_add_and_remove_touch_nothing_but_the_item(project, before, added):
    path = project.root / "profile.yml"
    path.write_bytes(before.encode())
    project.cli("bundle", "add", "headless")
    assert path.read_bytes() == added.encode()
    project.cli("bundle", "remove", "headless")
    assert path.read_bytes() == before.encode()


def test_a_bad_source_leaves_the_profile_alone_and_a_bundle_goes_by_its_name(project, repository):
    before = (project.root / "profile.yml").read_text()
    assert "did you mean 'headless'?" in project.cli("bundle", "add", "hedless", status=1).stderr
    repository.commit({"bundle.yml": "{name: tools, version: 1.0.0}"}, tag="v1")
    project.cli("bundle", "add", f"{repository.url}@v1")
    assert f"- git: {repository.url}\n  rev: v1\n" in (project.root / "profile.yml").read_text()
    project.cli("bundle", "remove", "tools")
    assert (project.root / "profile.yml").read_text() == before


def test_the_editor_schema_knows_the_rows_and_their_configs(project):
    project.cli("init", folder := project.root / "new")
    assert "$schema=.tackroom/patch.schema.json" in (folder / "patch.yml").read_text()
    schema = json.loads((folder / ".tackroom/patch.schema.json").read_text())
    assert schema == project.json("schema", cwd=folder)
    jsonschema.Draft202012Validator.check_schema(schema)
    fits = jsonschema.Draft202012Validator(schema).is_valid
    assert fits([{"id": "model", "merge": {"temperature": None, "max_tokens": {"$env": "N"}}}])
    assert fits([{"id": "store", "use": "base/sqlite-store", "config": {"path": "x"}}])
    assert not fits([{"id": "modle", "disabled": True}])
    assert not fits([{"id": "model", "merge": {"temperture": 1}}])
    assert not fits(
        [{"insert": [{"id": "x", "name": "base/loop", "config": {"max_steps": "many"}}]}]
    )


@pytest.mark.parametrize("name", shipped_plugins())
def test_a_shipped_plugins_config_class_and_schema_agree(name, tmp_path):
    plugin, content = (
        shipped_plugins()[name],
        Content.read(REPOSITORY / "bundles" / name.partition("/")[0]),
    )
    kind = import_entry(content, plugin.declared["entry"], tmp_path).config_type
    fields = attrs.fields_dict(kind) if attrs.has(kind) else {}
    keys = plugin.schema.get("properties", {})
    assert fields.keys() == keys.keys()
    for key, field in fields.items():
        always_given = "default" in keys[key] or key in plugin.schema.get("required", ())
        assert (field.default is attrs.NOTHING) == always_given, key


def test_the_catalogue_in_the_docs_is_current(project):
    generated = project.cli("plugins", "--format", "markdown", cwd=project.workspace).stdout
    assert generated == (REPOSITORY / "docs/reference/plugins.md").read_text(), (
        "run `make catalogue`"
    )


def test_test_compares_with_snapshots_and_shows_what_changed(project):
    project.profile("base", "headless", policy={"seal": ["model"]})
    project.write(
        "tests/look.yml",
        """
        task: Look.
        files: {a.txt: alpha}
        replies: [{tool_calls: [{name: read, arguments: {file_path: a.txt}}]}, {text: Seen.}]
    """,
    )
    assert "no snapshot yet" in project.cli("test", status=1).stdout
    project.cli("test", "--update")
    project.write(project.home / "patch.yml", "- {id: tool-read, disabled: true}")
    assert project.cli("test").stdout == "passed  manifest\npassed  look\n"
    assert not (project.home / "sessions").exists()

    project.patch("- {id: persona, merge: {text: Be terse.}}")
    assert "  +Be terse.\n" in project.cli("test", status=1).stdout
    project.patch("- {id: tool-read, disabled: true}")
    assert "UNKNOWN_TOOL" in project.cli("test", "--update", status=1).stdout
