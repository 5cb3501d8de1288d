"""A row on standby changes nothing until it is asked for. Base's `gemini` is one."""

import pytest

OTHERS = ("anthropic", "openai", "openrouter", "ollama", "vllm", "llama-cpp")
ONLY_DEEPSEEK = "".join(f"- {{id: {row}, remove: true}}\n" for row in OTHERS)
CHOOSE = "model.config.provider=gemini"
OWN = """
- insert: [{{id: {}, name: base/openai, config: {{provider: gemini, base_url: "http://own.invalid"}}}}]
- {{id: model, merge: {{provider: gemini}}}}
"""


def rows(project, **options):
    compiled = project.compile(**options)
    assert not compiled.diagnostics
    return compiled.manifest.rows


def test_it_boots_only_if_it_is_chosen_bound_or_enabled(project):
    assert "gemini" not in rows(project)
    assert list(rows(project, sets=[CHOOSE])["model"].bindings["adapter"]) == ["gemini"]
    assert "gemini" in rows(project, sets=[CHOOSE, "model.bind.adapter=gemini"])
    assert "gemini" in rows(project, sets=["gemini.disabled=false"])
    assert "gemini" not in rows(project, sets=["gemini.config.idle_seconds=9"])


@pytest.mark.parametrize("row", ["gemini", "google"])
def test_a_profiles_own_row_takes_its_place(project, row):
    project.profile("base", policy={"require": [row], "seal": [row]})
    project.patch(OWN.format(row))

    found = rows(project)

    assert list(found["model"].bindings["adapter"]) == [row]
    assert found[row].config["dialect"] == "generic" and found.keys() & {"gemini", "google"} == {
        row
    }


def test_a_bundle_ahead_of_it_keeps_its_own_row_of_that_id(project):
    project.write("early/bundle.yml", "{name: early, version: 1.0.0}")
    project.write("early/patch.yml", "- insert: [{id: gemini, name: base/prompt-section}]")
    project.profile({"path": "./early"}, "base")

    assert rows(project)["gemini"].plugin == "base/prompt-section"


def test_once_patched_it_is_not_replaced_in_silence(project):
    project.patch("- {id: gemini, merge: {idle_seconds: 9}}" + OWN.format("gemini"))

    assert "DUPLICATE_ROW" in project.cli("check", status=1).stderr


def test_a_need_that_names_no_feature_never_gets_it(project):
    project.plugin("one", requires={"adapter": {}})
    project.plugin("all", requires={"adapter": {"many": True}})
    project.patch(ONLY_DEEPSEEK)

    found = rows(project)

    assert [list(found[row].bindings["adapter"]) for row in ("one", "all")] == [["deepseek"]] * 2


@pytest.mark.parametrize(
    "policy",
    [
        {"deny": {"access": ["network"], "except": ["deepseek", "tool-bash"]}},
        {"allow": {"plugins": ["base/[!o]*"]}},
    ],
)
def test_a_policy_binds_it_only_once_it_is_chosen(project, policy):
    project.profile("base", policy=policy)
    project.patch(ONLY_DEEPSEEK)

    assert "gemini" not in rows(project)
    assert "POLICY_VIOLATION" in project.cli("check", "--set", CHOOSE, status=1).stderr


def test_an_archive_can_still_choose_it(project):
    project.cli("lock")
    project.cli("build", "-o", "agent.tar.zst")

    shown = project.cli("dump", "-p", "agent.tar.zst", "--set", CHOOSE).stdout

    assert "standby: true" in shown and "disabled: true" not in shown


def test_a_misspelt_provider_is_pointed_to_it(project):
    assert (
        "'gemini'?" in project.cli("check", "--set", "model.config.provider=gemni", status=1).stderr
    )


@pytest.mark.parametrize("row", ["name: base/retry", "group: true"])
def test_a_row_that_nothing_could_ask_for_cannot_stand_by(project, row):
    project.patch(f"- insert: [{{id: spare, {row}, standby: true}}]")

    assert "provides no service" in project.cli("check", status=1).stderr
