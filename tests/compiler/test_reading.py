"""Files as people write and save them."""

import json

import pytest

ANY = {"type": "object", "additionalProperties": True}
CLEAN = "- {id: note, merge: {text: héllo, count: 3}}\n"


@pytest.fixture
def project(project):
    project.profile()
    project.plugin("note", config=ANY)
    return project


def config(project):
    compiled = project.compile()
    assert compiled.ok, compiled.diagnostics
    return compiled.manifest.rows["note"].config


def fault(project):
    [problem] = project.compile().diagnostics
    return problem


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("off", "off"),
        ("no", "no"),
        ("010", 10),
        ("0o17", 15),
        ("0x1F", 31),
        ("1_000", "1_000"),
        ("1e3", 1000.0),
        ("12:30", "12:30"),
        ("2026-01-02", "2026-01-02"),
        ("~", None),
        ("True", True),
        ("!!str 5", "5"),
        ("a\u2028b\x85c", "a\u2028b\x85c"),
    ],
)
def test_scalars_follow_the_yaml_12_core_schema(project, written, meant):
    project.patch(f"- id: note\n  config:\n    value: {written}\n")
    value = config(project)["value"]
    assert (value, type(value)) == (meant, type(meant))


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-16"),
        b"\xfe\xff" + CLEAN.encode("utf-16-be"),
        json.dumps([{"id": "note", "merge": {"text": "héllo", "count": 3}}], indent="\t").encode(),
        f"---\n# a comment\n{CLEAN}---\n".encode(),
    ],
)
def test_every_way_of_saving_a_patch_gives_the_same_lock(project, data):
    project.patch(CLEAN)
    clean = project.compile().manifest.digest
    (project.root / "patch.yml").write_bytes(data)
    assert project.compile().manifest.digest == clean


def test_yaml_12_that_libyaml_refuses_is_read(project):
    project.patch("- id: note\n\t\n  config: {a: &x.y 1, b: *x.y, c: :d}\n  \t# note\n")
    assert config(project) == {"a": 1, "b": 1, "c": ":d"}


def test_json_escapes_of_an_emoji_are_read(project):
    project.patch(json.dumps([{"id": "note", "config": {"text": "😀 \\ud83d\\ude00"}}]))
    assert config(project) == {"text": "😀 \\ud83d\\ude00"}


def test_yaml_may_stand_for_yml_but_not_beside_it(project):
    project.write("patch.yaml", CLEAN)
    assert config(project)["count"] == 3
    project.patch(CLEAN)
    assert fault(project).code == "AMBIGUOUS_FILE"


@pytest.mark.parametrize("text", ["", "# nothing yet\n", "[]", "---\n"])
def test_an_empty_patch_is_an_empty_layer(project, text):
    project.patch(text)
    assert config(project) == {}


def test_merge_keys_fill_in_what_a_mapping_lacks(project):
    project.patch("- {id: note, config: {a: &a {x: 1, y: 1}, b: {<<: *a, y: 2}}}")
    assert config(project)["b"] == {"x": 1, "y": 2}


def test_changing_an_aliased_value_leaves_its_other_users_alone(project):
    project.patch("""
        - {id: note, config: {a: &a {list: [1]}, b: *a}}
        - {id: note, append: {a: {list: [2]}}}
    """)
    assert config(project) == {"a": {"list": [1, 2]}, "b": {"list": [1]}}


@pytest.mark.parametrize(
    ("text", "code", "line", "hinted"),
    [
        ("[]\n- {id: note, disabled: true}", "SYNTAX", 2, "delete the `[]` on line 1"),
        ("- id: note\n  config: {a: 1}\n  config: {b: 2}", "SYNTAX", 3, "keep one"),
        ("- id: note\n\tdisabled: true", "SYNTAX", 2, "spaces"),
        ("- {id: note}\n---\n- {id: note}", "SYNTAX", 2, "`---`"),
        ("- {id: note, config: {a: !!js 1 + 1}}", "SYNTAX", 1, "nothing is evaluated"),
        ("- {id: note, config: {a: !evn X}}", "SYNTAX", 1, "'!env'"),
        ("- {id: note, config: {a: .inf}}", "SYNTAX", 1, "quote"),
        ("- {id: note, config: {a: {$secret: x}}}", "SYNTAX", 1, "rename"),
        ("- &a {id: note, config: {a: *a}}", "SYNTAX", 1, "define &a earlier"),
        ("<<<<<<< HEAD\n- {id: a}\n=======\n- {id: b}\n>>>>>>> x", "SYNTAX", 1, "resolve"),
        ("- id: note\n  disable: true", "UNKNOWN_KEY", 2, "'disabled'"),
        ("- set: {a: 1}", "UNKNOWN_KEY", 1, "'merge'"),
        ("- insert: [{id: b, name: acme/note, confg: {}}]", "UNKNOWN_KEY", 1, "'config'"),
        ('- {id: note, disabled: "false"}', "INVALID_VALUE", 1, "`true` or `false`"),
        ("- {id: note, disabled: no}", "INVALID_VALUE", 1, "`true` or `false`"),
        ("- {id: note, disabled: !env OFF}", "INVALID_VALUE", 1, "inside `config`"),
        ("id: note", "INVALID_VALUE", 1, "`- `"),
        ("- {merge: {a: 1}}", "INVALID_VALUE", 1, "`id`"),
        ("- {id: note, config: {a: !path missing.txt}}", "MISSING_FILE", 1, "relative"),
        ("- {id: note, config: {a: !path ../outside}}", "UNSAFE_PATH", 1, "move"),
        ("- {id: note, config: {a: !path .env}}", "UNSAFE_PATH", 1, "rename"),
    ],
)
def test_a_mistake_in_a_patch_has_its_line_and_a_way_out(project, text, code, line, hinted):
    project.patch(text)
    problem = fault(project)
    assert (problem.code, str(problem.origin)) == (code, f"patch.yml:{line}")
    assert hinted in problem.hint


def test_a_file_in_a_legacy_encoding_is_refused_at_its_line(project):
    (project.root / "patch.yml").write_bytes(b"# ok\n" + CLEAN.encode("cp1252"))
    assert str(fault(project)) == "patch.yml:2: error[SYNTAX]: the byte 0xe9 is not valid UTF-8"


def test_a_file_over_16_mib_is_refused(project):
    project.patch("#" * (16 * 2**20 + 1))
    assert "16 MiB" in fault(project).message


def test_a_misspelt_profile_key_suggests_the_real_one(project):
    project.write("profile.yml", "name: x\nbundels: [base]")
    problem = fault(project)
    assert (problem.code, problem.hint) == ("UNKNOWN_KEY", "did you mean 'bundles'?")


def test_a_misspelt_bundle_is_one_error_and_not_a_cascade(project):
    project.write("profile.yml", "name: x\nbundles: [bsae, headless]")
    project.patch("- {id: model, merge: {model: other}}")
    problem = fault(project)
    assert (problem.code, problem.hint) == ("UNKNOWN_BUNDLE", "did you mean 'base'?")


@pytest.mark.parametrize(
    ("declared", "code"),
    [
        ({"requirs": {}}, "UNKNOWN_KEY"),
        ({"requires": {"tools": {"version": "one"}}}, "INVALID_VALUE"),
        ({"dependencies": ["not a requirement"]}, "INVALID_VALUE"),
        ({"config": {"type": "objekt"}}, "INVALID_VALUE"),
        ({"config": {"properties": {"a": {"$ref": "https://example.com/s.json"}}}}, "SYNTAX"),
        ({"config": {"$ref": "#"}}, "SYNTAX"),
    ],
)
def test_a_mistake_in_a_bundle_points_into_its_file(project, declared, code):
    project.plugin("note", **declared)
    problem = fault(project)
    assert (problem.code, problem.origin.source.label) == (code, "bundles/acme/bundle.yml")


def test_a_local_bundle_may_not_take_a_shipped_name_or_come_twice(project):
    project.profile({"path": "bundles/acme"})
    assert fault(project).code == "DUPLICATE_BUNDLE"
    project.profile()
    project.write("bundles/acme/bundle.yml", "{name: base, version: 1.0.0}")
    assert "shipped" in fault(project).message


def test_a_link_out_of_a_bundle_is_refused(project):
    secret = project.write(project.home / "secret.txt", "x")
    (project.root / "bundles/acme/data.txt").symlink_to(secret)
    assert fault(project).code == "UNSAFE_PATH"


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("note.config.a=3", {"a": 3}),
        ("note.config.a=Note: this # stays", {"a": "Note: this # stays"}),
        ("note.config.a='3'", {"a": "3"}),
        ("note.config.a=x=y", {"a": "x=y"}),
        ("note.config.a.b=[1, {c: true}]", {"a": {"b": [1, {"c": True}]}}),
        ('note.config."a.b"=', {"a.b": ""}),
        ("note.config.a=!env TOKEN_FILE", {"a": {"$env": "TOKEN_FILE"}}),
        ("note.config={a: 1}", {"a": 1}),
        ("note.config.a=null", {}),
    ],
)
def test_set_takes_plain_text_or_yaml(project, given, meant):
    assert project.compile(sets=[given]).manifest.rows["note"].config == meant


@pytest.mark.parametrize(
    "given",
    [
        "note",
        "note=1",
        "note.a=1",
        "note.config.a=[",
        "note.bind=3",
        "note.config.a.$path=../x",
        "note.config" + ".a" * 200 + "=1",
    ],
)
def test_a_malformed_set_is_explained(project, given):
    [problem] = project.compile(sets=[given]).diagnostics
    assert (problem.origin.layer, problem.severity) == ("cli:1", "error")
