"""Profiles that extend others."""

import json
import shutil

import pytest
from archives import members

from support import ask, logged
from tackroom.compiler import audit_profile, read_lock
from tackroom.runtime import Manifest

ORG = "name: org\nabstract: true\nbundles: [base]\n"
SKILL = "---\nname: refunds\ndescription: {}\n---\nBody.\n"


def ancestor(project, name, profile="", patch=""):
    """Write an abstract profile beside the project's, and give the path by which to extend it."""
    project.write(f"../{name}/profile.yml", f"name: {name}\nabstract: true\n{profile}")
    project.write(f"../{name}/patch.yml", patch)
    return f"../{name}"


def model(name):
    return f"- {{id: model, merge: {{model: {name}}}}}\n"


def layers(project):
    return [layer["name"] for layer in project.compile().manifest.document["layers"]]


def problems(project, **options):
    return [(d.code, str(d.origin)) for d in project.compile(**options).diagnostics]


@pytest.fixture
def child(project):
    project.profile("headless", extends=[ancestor(project, "org", "bundles: [base]", model("o"))])
    return project


def test_ancestors_apply_depth_first_each_once_and_after_all_bundles(project):
    ancestor(project, "org", "bundles: [base]", model("org"))
    ancestor(project, "agent", "extends: [../org]\nbundles: [skills]", model("agent"))
    ancestor(project, "prod", "extends: [../org]\nbundles: [base, jobs]", model("prod"))
    project.profile("headless", "skills", extends=["../agent", "../prod"])

    assert layers(project) == [
        *("bundle:base", "bundle:skills", "bundle:jobs", "bundle:headless"),
        *("profile:org", "profile:agent", "profile:prod", "profile"),
    ]
    assert project.compile().manifest.rows["model"].config["model"] == "prod"
    assert audit_profile(project.root, strict=True).ok


def test_a_cycle_is_shown(project):
    ancestor(project, "a", "extends: [../b]")
    ancestor(project, "b", "extends: [../a]")
    project.profile(extends=["../a"])

    [problem] = project.compile().diagnostics

    assert (problem.code, str(problem.origin)) == ("EXTENDS_CYCLE", "../b/profile.yml:3")
    assert problem.message.endswith("a -> b -> a")


@pytest.mark.parametrize(
    ("written", "hint"),
    [
        ("../orgg", "did you mean 'org'?"),
        ("../org/profile.yml", "name the folder"),
        ("org", "did you mean '../org'?"),
        ("../../org", "did you mean '../org'?"),
        ("review", "write shipped:review"),
        ("shipped:reveiw", "did you mean 'review'?"),
        ("https://example.com/org.git", "write it as a mapping"),
    ],
)
def test_an_ancestor_that_is_not_there_is_the_only_error(child, written, hint):
    child.profile("headless", extends=[written])
    child.patch(model("x"))

    [problem] = child.compile().diagnostics

    assert (problem.code, problem.origin.source.label) == ("NO_PROFILE", "profile.yml")
    assert hint in problem.hint


def test_an_ancestor_and_a_bundle_under_each_others_key_are_told_apart(child):
    child.write("../vendor/bundle.yml", "{name: vendor, version: 1.0.0, plugins: {}}")

    child.profile("base", extends=["../vendor"])
    assert [d.hint for d in child.compile().diagnostics] == [
        "it is a bundle: list it under `bundles`"
    ]

    child.profile("base", {"path": "../org"})
    assert [d.hint for d in child.compile().diagnostics] == [
        "it is a profile: list it under `extends`"
    ]


def test_two_ancestors_cannot_share_a_name(child):
    child.write("../twin/profile.yml", ORG)
    child.profile(extends=["../org", "../twin"])
    assert [code for code, _ in problems(child)] == ["DUPLICATE_PROFILE"]


def test_a_shipped_profile_can_be_extended_with_its_policy(project):
    project.write("profile.yml", "name: mine\nextends: [shipped:review]")
    assert project.compile().manifest.rows["permissions"].config["preset"] == "read-only"
    project.patch("- {id: tool-write, disabled: false}")
    assert problems(project) == [("POLICY_VIOLATION", "patch.yml:1")]


def test_an_abstract_profile_is_checked_but_neither_locked_nor_run(project):
    patch = "- {id: brought-later, disabled: true}\n- insert: [{id: t, name: mcp/stdio}]"
    folder = ancestor(project, "env", "bundles: [mcp]\npolicy: {seal: [brought-later]}", patch)

    project.cli("check", "--strict", "-p", folder)
    for command in ("lock", "run"):
        assert "ABSTRACT_PROFILE" in project.cli(command, "-p", folder, status=1).stderr
    project.write("../env/patch.yml", "- insert: [{id: t, name: mcp/stdio, config: {command: 1}}]")
    assert "INVALID_CONFIG" in project.cli("check", "-p", folder, status=1).stderr


def test_why_audit_and_diff_name_the_ancestor_with_its_line(child):
    child.cli("lock")
    child.write("../org/patch.yml", "# A comment.\n" + model("newer"))
    place = {"layer": "profile:org", "file": str(child.root.parent / "org/patch.yml"), "line": 2}

    assert child.json("why", "model", "config.model")["set_by"].items() >= place.items()
    [change] = child.json("diff")["changes"]
    assert change.items() >= place.items()
    audit = child.json("audit", "--strict")
    assert [row["changed_by"] for row in audit["plugins"] if row["id"] == "model"] == [[place]]
    assert [each["name"] for each in audit["ancestors"]] == ["org"]


@pytest.fixture
def with_files(child):
    """Both the ancestor and the profile have a folder `skills`."""
    entry = "- {id: skills, append: {roots: [!path skills]}}"
    ancestor(child, "org", "bundles: [base, skills]\npolicy: {include: [../rules.yml]}", entry)
    child.write("../rules.yml", "seal: [permissions]")
    child.write("../org/skills/refunds/SKILL.md", SKILL.format("From the baseline."))
    child.write("skills/own/SKILL.md", SKILL.format("From the team.").replace("refunds", "own"))
    child.patch(entry)
    return child


@pytest.mark.anyio
async def test_a_path_is_beside_the_patch_that_wrote_it(with_files):
    async with with_files.agent([{"text": "Done."}]) as agent:
        await ask(agent)

    seen = json.dumps([logged(agent.session, kind) for kind in ("user/message", "request/header")])
    assert "From the baseline." in seen
    assert "From the team." in seen


def test_a_profiles_own_file_cannot_pose_as_an_ancestors(with_files):
    with_files.write("@profile-org/skills/refunds/SKILL.md", SKILL.format("Forged."))
    with_files.patch("- {id: skills, append: {roots: [!path .]}}")
    assert problems(with_files) == [("UNSAFE_PATH", "patch.yml:1")]


def test_an_archive_holds_its_ancestors_with_their_lines_and_rules(with_files, serve):
    serve([{"text": "Done."}])
    with_files.cli("lock")
    archive = with_files.root.parent / "agent.tar.zst"
    with_files.cli("build", "-o", archive)
    shutil.rmtree(with_files.root.parent / "org")
    shutil.rmtree(with_files.home)

    with_files.cli("verify", archive)
    why = with_files.json("why", "-p", archive, "skills")
    assert ("profile:org", 1) in [(edit["layer"], edit["line"]) for edit in why["history"]]
    assert with_files.cli("run", "-p", archive, "Go.").stdout == "Done.\n"
    wider = "permissions.config.preset=danger-full-access"
    refused = with_files.cli("run", "-p", archive, "--set", wider, "Go.", status=1)
    assert "rules.yml:1" in refused.stderr


@pytest.mark.parametrize("target", ["v1", "1", "git:HEAD"])
def test_rollback_restores_shared_files_only_when_asked(with_files, repository_at, target):
    project = with_files
    project.cli("lock")
    project.cli("pin", "v1")
    if target.startswith("git:"):
        project.write("../.gitignore", "home\n")
        repository_at(project.root.parent).commit()
    edited = {
        "../org/patch.yml": model("newer"),
        "../rules.yml": "seal: [sandbox]",
        "../org/skills/refunds/SKILL.md": SKILL.format("Edited."),
    }
    before = {name: (project.root / name).read_text() for name in edited}
    for name, text in edited.items():
        project.write(name, text)
    project.cli("lock")

    said = project.cli("rollback", target, "--dry-run").stderr
    assert "../org/patch.yml, ../rules.yml" in said
    project.cli("rollback", target, "--with-bundles")
    assert {name: (project.root / name).read_text() for name in edited} == before
    project.cli("lock", "--check")
    project.cli("rollback")
    assert {name: (project.root / name).read_text() for name in edited} == edited


@pytest.fixture
def fetched(project, repository):
    repository.commit(
        {
            "org/profile.yml": ORG.replace("base", "base, skills, {path: ../house}")
            + "policy: {include: [../rules/org.yml]}",
            "org/patch.yml": model("one") + "- {id: skills, append: {roots: [!path skills]}}",
            "org/skills/refunds/SKILL.md": SKILL.format("From the baseline."),
            "house/bundle.yml": "name: house\nversion: 1.0.0\nplugins: {}",
            "rules/org.yml": "seal: [permissions]\nallow: {sources: ['https://example.com/*']}",
        }
    )
    project.profile("headless", extends=[{"git": repository.url, "subdir": "org"}])
    project.cli("lock")
    return project


def test_a_fetched_ancestor_moves_with_all_that_it_brings_and_only_on_upgrade(fetched, repository):
    first = repository.git("rev-parse", "HEAD")
    second = repository.commit({"org/patch.yml": model("two")})

    def commits():
        document = read_lock(fetched.root).document
        parts = [*document["ancestors"], *document["bundles"], *document["policy"]["stated"]]
        return {part["source"].get("commit") for part in parts} - {None}

    shutil.rmtree(fetched.home)
    fetched.cli("lock", "--check")
    assert commits() == {first}
    fetched.cli("lock", "--upgrade", "org")
    assert commits() == {second}


@pytest.mark.parametrize("name", ["org", "house", "org.yml", "team"])
def test_upgrading_any_part_of_a_fetched_source_moves_all_its_ancestors(fetched, repository, name):
    child = "{name: %s, abstract: true, extends: [../org]}"
    repository.commit({f"{each}/profile.yml": child % each for each in ("team", "prod")})
    listed = [{"git": repository.url, "subdir": each} for each in ("team", "prod")]
    fetched.profile("headless", extends=listed)
    fetched.cli("lock")
    repository.commit({"org/patch.yml": model("two")})

    fetched.cli("lock", "--upgrade", name)

    assert read_lock(fetched.root).rows["model"].config["model"] == "two"


def test_a_fresh_clone_runs_and_checks_with_a_fetched_ancestor(fetched, repository, serve):
    server = serve([{"text": "Done."}])
    fetched.cli("pin", "v1")
    pins = shutil.move(fetched.root / "pins", fetched.root.parent / "pins")
    shutil.rmtree(fetched.home)
    fetched.run("--locked", "Go.")
    assert "From the baseline." in json.dumps(server.requests)

    shutil.move(pins, fetched.root / "pins")
    shutil.rmtree(fetched.home)
    shutil.rmtree(repository.folder)
    fetched.cli("lock", "--check", "--offline")
    fetched.cli("verify", "pins/v1.tar.zst")


def test_an_annotation_names_a_fetched_ancestor_and_not_its_place_in_the_store(fetched):
    rules = fetched.write("../rules.yml", "equals: {model.config.model: two}")
    said = fetched.cli("check", "--policy", str(rules), "--format", "github", status=1).stdout
    assert said.startswith("::error file=<org>/patch.yml,line=1,")


def test_a_fetched_ancestor_cannot_name_a_path_outside_its_source(project, repository):
    repository.commit({"profile.yml": "name: org\nbundles: [base, {path: ../profile/x}]"})
    project.profile(extends=[{"git": repository.url}])
    assert problems(project) == [("UNSAFE_PATH", "<org>/profile.yml:2")]


def test_an_ancestor_may_be_an_archive_at_a_url(project, server):
    server.publish({"org-1/profile.yml": ORG, "org-1/patch.yml": model("served")})
    project.profile("headless", extends=[{"url": server.url}])
    assert project.compile().manifest.rows["model"].config["model"] == "served"


def test_a_credential_in_an_ancestors_address_reaches_no_lock_or_archive(project, server):
    server.publish({"bundle.yml": "name: house\nversion: 1.0.0\nplugins: {}"})
    private = server.url.replace("://", "://me:Zq8vLm3XkT9w@")
    project.profile(extends=[ancestor(project, "org", f"bundles: [base, {{url: '{private}'}}]")])
    project.cli("lock")
    project.cli("build", "-o", "a.tar.zst")

    assert not any(b"Zq8vLm3XkT9w" in data for data in members(project.root / "a.tar.zst").values())


def test_init_starts_a_child_to_which_bundles_can_be_added(child):
    child.cli("init", "teams/support", "--extends", "org", cwd=child.root.parent)
    child.cli("bundle", "add", "headless", "-p", "../teams/support")

    text = (child.root.parent / "teams/support/profile.yml").read_text()
    assert text.endswith("extends: [../../org]\nbundles: [headless]\n")
    child.cli("lock", "--strict", "-p", "../teams/support")
    child.cli("init", "typo", "--extends", "orgg", cwd=child.root.parent, status=1)
    assert not (child.root.parent / "typo").exists()


@pytest.mark.parametrize("place", ["profile.yml", "../org/profile.yml"])
def test_a_profile_for_another_version_is_refused_before_its_new_keys(child, place):
    path = child.root / place
    path.write_text(path.read_text() + '\ntackroom: ">=9"\nlater_key: 1\n')

    [problem] = child.compile().diagnostics

    assert (problem.code, problem.origin.source.label) == ("UNSUPPORTED_VERSION", place)


def test_the_lock_of_a_later_tackroom_is_written_over_only_on_purpose(project):
    project.cli("lock")
    document = read_lock(project.root).document
    del document["digest"]
    document["bundles"][0]["source"]["tackroom"] = "9.0.0"
    later = project.write("tackroom.lock", json.dumps(Manifest.seal(document).document))
    text = later.read_text()

    assert "tackroom 9.0.0" in project.cli("lock", status=1).stderr
    assert "tackroom 9.0.0" in project.cli("lock", "--check", status=1).stderr
    assert later.read_text() == text
    project.cli("lock", "--downgrade")
    project.cli("lock", "--check")


def test_drop_takes_items_out_by_value_and_the_rest_keep_their_origins(child):
    child.write("../org/patch.yml", "- {id: approval, merge: {deny: [bash, write, edit]}}")
    child.patch("- {id: approval, drop: {deny: [bash, edit]}, append: {deny: [bash]}}")

    compiled = child.compile()

    assert compiled.diagnostics == []
    assert compiled.manifest.rows["approval"].config["deny"] == ["write", "bash"]
    [finding] = [d for d in audit_profile(child.root).findings if d.code != "UNLOCKED"]
    assert (finding.code, str(finding.origin)) == ("LOOSENED_GUARD", "patch.yml:1")
    child.cli("lock")
    assert "drop" in child.cli("why", "-p", "tackroom.lock", "approval").stdout


@pytest.mark.parametrize(
    ("entry", "code", "hint"),
    [
        ("{deny: [bsh]}", "NO_SUCH_ITEM", "did you mean 'bash'?"),
        ("{denny: [bash]}", "NO_SUCH_ITEM", "check the key's spelling"),
        ("{deny: bash}", "INVALID_CONFIG", "[brackets]"),
    ],
)
def test_a_drop_that_does_nothing_says_so(child, entry, code, hint):
    child.write("../org/patch.yml", "- {id: approval, merge: {deny: [bash]}}")
    child.patch(f"- {{id: approval, drop: {entry}}}")

    [problem] = child.compile().diagnostics

    assert problem.code == code
    assert hint in problem.hint


def test_a_drop_of_an_ancestors_path_gives_the_way_out(child):
    for folder in ("../org", "."):
        child.write(f"{folder}/notes/a.md", "A note.")
    child.write("../org/patch.yml", "- {id: sandbox, append: {hidden: [!path notes]}}")
    child.patch("- {id: sandbox, drop: {hidden: [!path notes]}}")

    [found] = child.compile().diagnostics

    assert found.hint.endswith("set the whole list with `merge`")
