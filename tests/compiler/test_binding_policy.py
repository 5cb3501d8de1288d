"""Rules that bind from above: an ancestor's, a `--policy` file's, and the machine's."""

import json

import pytest
import yaml

from support import ask, call, calls, results, start_agent
from tackroom.compiler import audit_profile, read_lock
from tackroom.compiler.sdk import open_agent
from tackroom.runtime import TackroomError
from tackroom.runtime.seams.approval import Permissions

TIME = "- insert: [{id: time, name: mcp/stdio, config: {command: %s}}]"
LATE_TOOL = """
    from tackroom.runtime import plugin
    from tackroom.runtime.seams.tools import Tool, Tools

    @plugin
    async def apply(config, scope):
        async def run(call):
            return "ran"

        for name in ("deploy", "status"):
            tool = Tool(name=name, description="", parameters={"type": "object"}, run=run)
            scope.get("tools", Tools).register(scope, tool)
"""


def under(project, policy, /, patch="", bundles=("base",), own=("headless",), **keys):
    org = {"name": "org", "abstract": True, "bundles": list(bundles), "policy": policy}
    project.write("../org/profile.yml", yaml.safe_dump(org))
    project.write("../org/patch.yml", patch)
    project.profile(*own, extends=["../org"], **keys)


def errors(project, patch=None, **options):
    if patch is not None:
        project.patch(patch)
    found = project.compile(**options).diagnostics
    return [f"{d.origin.layer}: {d.message}" for d in found if d.severity == "error"]


def vendor(project, patch):
    project.write("vendor/bundle.yml", "name: vendor\nversion: 1.0.0\nplugins: {}")
    project.write("vendor/patch.yml", patch)
    return {"path": "vendor"}


def test_a_seal_binds_a_descendants_bundle_though_that_applies_first(project):
    bundle = vendor(project, "- {id: sandbox, append: {writable: [/]}}")
    under(project, {"seal": ["sandbox"]}, own=[bundle])

    [said] = errors(project)

    assert said.startswith("bundle:vendor: sandbox is sealed, and bundle:vendor changes config.")


def test_a_seal_holds_the_ancestors_own_order_of_its_ancestors(project):
    for name, preset in (("lax", "danger-full-access"), ("tight", "read-only")):
        project.write(f"../{name}/profile.yml", f"name: {name}\nbundles: [base]")
        project.write(f"../{name}/patch.yml", f"- {{id: permissions, merge: {{preset: {preset}}}}}")
    project.write(
        "../org/profile.yml",
        "name: org\nextends: [../lax, ../tight]\npolicy: {seal: [permissions]}",
    )
    project.profile(extends=["../org"])
    assert errors(project) == []

    project.profile(extends=["../tight", "../org"])
    [said] = errors(project)
    assert 'from "read-only" to "danger-full-access"' in said


def test_a_seal_may_be_of_a_row_that_descendants_bring(project):
    under(project, {"seal": ["jobs"]}, "- {id: jobs, disabled: false}", own=["headless", "jobs"])
    assert errors(project) == []
    said = errors(project, "- {id: jobs, disabled: true}")
    assert "profile: jobs is sealed, and profile disables its row" in said


def test_a_seal_spares_only_its_exceptions(project):
    row = "{id: gateway, name: base/openai, config: {provider: p, base_url: 'http://a.example'}}"
    under(
        project, {"seal": [{"row": "gateway", "except": ["config.api_key"]}]}, f"- insert: [{row}]"
    )

    assert errors(project, "- {id: gateway, merge: {api_key: !env TEAM_KEY}}") == []
    [said] = errors(project, "- {id: gateway, merge: {base_url: 'http://b.example'}}")
    assert "changes config.base_url" in said
    under(project, {"seal": [{"row": "model", "except": ["config.modle"]}]})
    assert "no such field" in errors(project, "")[0]


@pytest.mark.parametrize(
    "policy",
    [
        {"require": ["persona"]},
        {"equals": {"persona.config.text": "Be kind."}},
        {"one_of": {"persona.config.text": ["Be kind."]}},
    ],
)
def test_a_ruled_row_cannot_be_moved_into_a_group_that_no_agent_has(project, policy):
    under(project, policy, "- {id: persona, merge: {text: Be kind.}}")
    row = "{id: persona, name: base/prompt-section, config: {text: Be kind.}}"
    removal = "- {id: persona, remove: true}\n"

    assert errors(project, f"{removal}- insert: [{row}]") == []
    [said] = errors(project, f"{removal}- insert: [{{id: g, group: true, config: [{row}]}}]")
    assert said.startswith("profile: ") and said.endswith("its row moves to another group")


def test_a_sealed_section_cannot_be_left_in_a_prompt_that_no_loop_reads(project):
    under(project, {"seal": ["persona"]})
    patch = """
        - {id: loop, remove: true}
        - {id: headless, remove: true}
        - insert:
            - id: g
              group: true
              config: [%s{id: l2, name: base/loop}, {id: h2, name: headless/frontend}]
    """

    assert errors(project, patch % "") == []
    said = errors(project, patch % "{id: p2, name: base/prompt}, ")
    assert said == ["profile: persona is sealed, and 'l2' takes 'prompt' from elsewhere"]


def test_a_sealed_rows_lost_provider_is_blamed_on_the_line_that_took_it(project):
    under(project, {"seal": ["persona"]})

    said = errors(project, "- {id: prompt, disabled: true}")
    assert {each.partition(": ")[0] for each in said} == {"profile"}

    swap = "- {id: prompt, remove: true}\n- insert: [{id: p2, name: base/prompt}]\n"
    project.patch(swap + "- insert: [{id: role, name: base/prompt-section, config: {text: Hi.}}]")
    [found] = project.compile().diagnostics
    assert "bound to other providers" in found.message
    assert (found.origin.layer, found.origin.line) == ("profile", 2)


def test_a_sealed_reference_is_compared_and_shown_whole(project):
    under(project, {"seal": ["instructions"]})

    [said] = errors(project, "- {id: instructions, merge: {global_file: !home MINE.md}}")

    assert said.startswith("profile: instructions is sealed, and profile changes")
    assert said.endswith('global_file from {"$home": "AGENTS.md"} to {"$home": "MINE.md"}')


def test_nobody_is_told_to_edit_a_shipped_bundle(project):
    under(project, {"deny": {"tools": ["write"]}})

    [found] = project.compile().diagnostics

    assert found.hint.startswith("change this row in a patch, or do without bundle:base")


def test_a_bundles_name_among_the_denied_plugins_is_a_slip(project):
    under(project, {"deny": {"plugins": ["mcp", "vendor/*", "*shell*"]}})

    [found] = project.compile().diagnostics

    assert (found.code, found.hint) == ("UNKNOWN_KEY", "for all of a bundle's, write 'mcp/*'")


def test_one_of_lists_the_choices(project):
    under(project, {"one_of": {"model.config.model": ["a", "b"]}})

    assert errors(project, "- {id: model, merge: {model: b}}") == []
    [said] = errors(project, sets=["model.config.model=c"])
    assert said.endswith('is restricted, and it is "c", not one of ["a", "b"]')


def test_a_question_mark_binds_only_where_the_row_exists(project):
    under(project, {"equals": {"time?.config.command": "good"}}, bundles=["base", "mcp"])

    assert errors(project, "") == errors(project, TIME % "good") == []
    assert errors(project, TIME % "bad" + "\n- {id: time, disabled: true}") == []
    assert 'it is "bad", not "good"' in errors(project, TIME % "bad")[0]


def test_an_asserted_value_cannot_be_kept_by_another_plugin(project):
    under(project, {"equals": {"permissions.config.preset": "workspace-write"}})
    project.plugin(
        "lax", insert=False, provides={"permissions": {}}, config={"additionalProperties": True}
    )

    said = errors(project, "- {id: permissions, use: acme/lax, config: {preset: workspace-write}}")

    assert said[-1].endswith("its plugin becomes acme/lax")


@pytest.mark.parametrize(
    ("deny", "said"),
    [
        ({"plugins": ["mcp/*"]}, "'time' has the plugin mcp/stdio, which is denied"),
        ({"tools": ["mcp__*"]}, "'time' registers mcp__time__*, which is denied"),
        ({"access": ["process"]}, "'time' has access to process, which is denied"),
    ],
)
def test_deny_holds_for_any_row_but_its_exceptions(project, deny, said):
    under(project, {"deny": deny}, bundles=["base", "mcp"])
    assert errors(project, TIME % "x") == [f"profile: {said}"]
    under(project, {"deny": {**deny, "except": ["time"]}}, bundles=["base", "mcp"])
    assert errors(project) == []


def test_an_exception_is_not_for_another_plugin_under_its_id(project):
    policy = {"deny": {"tools": ["bash"], "except": ["retry"]}}
    under(project, policy, "- {id: tool-bash, disabled: true}")
    [said] = errors(project, "- {id: retry, use: base/bash}")
    assert said == "profile: 'retry' registers bash, which is denied"


@pytest.mark.parametrize(
    ("deny", "hint"),
    [
        ({"tools": ["Bash"]}, "'bash'"),
        ({"tools": ["tool-bash"]}, "'bash'"),
        ({"plugins": ["mcp/stdoi"]}, "'mcp/stdio'"),
        ({"tools": ["deploy", "mcp__github__*"], "plugins": ["vendor/*"]}, None),
        ({"tools": ["mcp__*__deploy", "mcp__git__push", "mcp__a__b"]}, None),
    ],
)
def test_a_misspelt_denial_warns(project, deny, hint):
    under(project, {"deny": deny})
    found = project.compile().diagnostics
    assert [d.hint.endswith(f"{hint}?") for d in found] == ([True] if hint else [])


@pytest.mark.parametrize(
    ("policy", "severity", "hint"),
    [
        ({"equals": {"modle?.config.model": "x"}}, "warning", "did you mean 'model'?"),
        ({"seal": ["permission?"]}, "warning", "did you mean 'permissions'?"),
        ({"require": ["Sandbox?"]}, "warning", "did you mean 'sandbox'?"),
        (
            {"deny": {"tools": ["deploy"], "plugins": ["x/*"], "except": ["tool-red"]}},
            "warning",
            "'tool-read'",
        ),
        ({"deny": {"tools": ["deploy"], "except": ["tool-*"]}}, "error", "no wildcard"),
        ({"seal": ["tool-*?"]}, "error", "no wildcard"),
        ({"require": ["sandbox.config.network?"]}, "error", "whole rows"),
        ({"one_of": {"model.model": ["x"]}}, "error", "put `config.` before model"),
        ({"seal": [{"row": "model", "except": ["model"]}]}, "error", "put `config.` before model"),
        ({"seal": [{"row": "model.config.model", "except": ["config"]}]}, "error", "inside"),
        (
            {"seal": [{"row": "model.config.model", "except": ["config.provider"]}]},
            "error",
            "inside",
        ),
    ],
)
def test_a_rule_that_would_hold_nothing_says_so(project, policy, severity, hint):
    under(project, policy)

    [found] = project.compile().diagnostics

    assert (found.severity, found.origin.layer) == (severity, "profile:org")
    assert hint in found.hint


def test_an_empty_choice_or_reason_is_refused_in_plain_words(project):
    under(project, {"one_of": {"model.config.model": []}})
    assert errors(project)[0].endswith("must hold something, and is empty")

    under(project, {}, accept=[{"code": "DROPPED_KEYS", "reason": " "}])
    assert errors(project) == ["profile: `accept[0].reason` must hold something, and is empty"]


def test_a_row_of_other_profiles_is_not_taken_for_a_slip(project):
    seals = ["tool-web?", "time?", "store2?", {"row": "model.config", "except": ["config.model"]}]
    under(project, {"seal": seals, "deny": {"tools": ["deploy"], "except": ["tool-ship"]}})
    assert project.compile().diagnostics == []


@pytest.mark.anyio
@pytest.mark.parametrize("where", ["ancestor", "machine"])
async def test_a_denied_tool_that_appears_only_at_run_time_is_withheld(project, monkeypatch, where):
    policy = {"deny": {"tools": ["dep*"], "except": ["model"]}}
    under(project, policy if where == "ancestor" else {})
    if where == "machine":
        monkeypatch.setenv("TACKROOM_POLICY", str(project.write("../m.yml", json.dumps(policy))))
    project.plugin("ops", LATE_TOOL, requires={"tools": {}})

    async with project.agent([calls(call("deploy"), call("status")), {"text": "Ok."}]) as agent:
        await ask(agent)

    assert [code for code, _ in results(agent.session)] == ["UNKNOWN_TOOL", None]
    offered = agent.session.latest("request/header").data["header"]["tools"]
    assert "deploy" not in [tool["name"] for tool in offered]


@pytest.mark.anyio
@pytest.mark.parametrize(
    "policy",
    [
        {"seal": ["permissions?"]},
        {"seal": [{"row": "permissions", "except": ["bind"]}]},
        {"one_of": {"permissions.config.preset": ["read-only", "workspace-write"]}},
    ],
)
async def test_a_session_cannot_be_widened_past_any_kind_of_rule(project, policy):
    under(project, policy)
    async with project.boot([]) as app:
        session, permissions = (await start_agent(app)).session, app.get("permissions", Permissions)
        with pytest.raises(TackroomError, match="the policy fixes permissions"):
            permissions.select(session, "danger-full-access")
        if "one_of" in policy:
            permissions.select(session, "read-only")
            assert permissions.mode(session) == "read-only"


def test_an_included_policy_from_git_is_pinned(project, repository):
    repository.commit({"rules/org.yml": "require: [retry]"})
    project.profile("base", policy={"include": [{"git": repository.url, "path": "rules/org.yml"}]})
    project.cli("lock")
    repository.commit({"rules/org.yml": "deny: {tools: [bash]}"})

    project.cli("lock", "--check")
    assert "<policy>/rules/org.yml:1" in project.cli("lock", "--upgrade", status=1).stderr


def test_policies_that_include_each_other_are_shown(project):
    project.write("a.yml", "include: [b.yml]")
    project.write("b.yml", "include: [a.yml]")
    project.profile("base", policy={"include": ["a.yml"]})
    [problem] = project.compile().diagnostics
    assert (problem.code, str(problem.origin)) == ("INCLUDE_CYCLE", "b.yml:1")


def test_nothing_is_fetched_that_an_ancestor_forbids_or_while_a_policy_is_unread(project, server):
    under(project, {"allow": {"sources": ["https://example.com/*"]}}, own=[{"url": server.url}])
    assert "is not allowed" in errors(project)[0]
    under(project, {"include": ["missing.yml"]}, own=[{"url": server.url}])
    assert "missing.yml" in errors(project)[0]
    assert server.requests == []


def test_an_ancestor_listed_before_the_policy_is_held_to_it_too(project, server):
    server.publish({"profile.yml": "name: early\nabstract: true"})
    under(project, {"allow": {"sources": ["https://example.com/*"]}})
    project.profile(extends=[{"url": server.url}, "../org"])
    assert "is not allowed" in errors(project)[0]


def test_a_given_policy_stays_in_the_lock_until_it_is_dropped(project):
    rules = project.write("../org.yml", "seal: [permissions]")
    wider = ("--set", "permissions.config.preset=danger-full-access")
    project.cli("lock", "--policy", rules)
    rules.unlink()

    assert "Up to date" in project.cli("lock").stderr
    assert project.json("diff")["changes"] == []
    assert "POLICY_VIOLATION" in project.cli("run", *wider, "Go.", status=1).stderr
    project.cli("build")
    project.cli("lock", "--policy", project.write("../org.yml", "seal: [sandbox]"))
    assert read_lock(project.root).document["policy"]["seal"] == ["sandbox"]
    assert "policy seal" in project.cli("lock", "--drop-policy").stdout
    assert read_lock(project.root).document["policy"]["seal"] == []


def test_a_damaged_lock_does_not_lose_its_given_policy_in_silence(project):
    project.cli("lock", "--policy", project.write("../org.yml", "seal: [permissions]"))
    lock = project.root / "tackroom.lock"
    text = lock.read_text()

    lock.write_text(text.replace('"rows": [', '"rows": [,'))
    [problem] = project.compile(sets=["permissions.config.preset=danger-full-access"]).diagnostics
    assert problem.code == "POLICY_VIOLATION"

    lock.write_text(text[:1000])
    assert "any --policy file in it" in project.cli("lock").stderr


@pytest.fixture
def built(project, serve):
    serve([{"text": "Done."}])
    project.cli("lock")
    project.cli("build", "-o", "a.tar.zst")
    return project


@pytest.mark.parametrize(
    "command",
    [
        ["check"],
        ["lock"],
        ["run", "Go."],
        ["run", "--locked", "Go."],
        ["run", "-p", "tackroom.lock", "Go."],
        ["run", "-p", "a.tar.zst", "Go."],
        ["run", "-p", "shipped:demo", "Go."],
        ["audit", "-p", "tackroom.lock"],
    ],
    ids=" ".join,
)
def test_the_machines_policy_binds_every_compile_and_boot(built, command):
    built.env["TACKROOM_POLICY"] = str(built.write("../m.yml", "deny: {tools: [bash]}"))
    done = built.cli(*command, status=1)
    assert "'tool-bash' registers bash, which is denied" in done.stdout + done.stderr


def test_the_machines_policy_enters_no_lock_and_leaves_sessions_readable(built):
    built.env["TACKROOM_POLICY"] = str(built.write("../m.yml", "seal: [permissions]"))
    built.cli("lock", "--check")
    assert built.cli("run", "-p", "a.tar.zst", "Go.").stdout == "Done.\n"
    built.write("../m.yml", "deny: {tools: [bash]}")
    assert "Go." in built.cli("session", "show", "last", cwd=built.workspace).stdout


@pytest.mark.parametrize("text", [None, "seal: [", "sael: [permissions]"])
def test_a_machines_policy_that_cannot_be_read_stops_the_run(built, text):
    built.env["TACKROOM_POLICY"] = str(built.root.parent / "m.yml")
    if text:
        built.write("../m.yml", text)
    for how in (["--locked"], ["-p", "a.tar.zst"], []):
        assert "m.yml" in built.cli("run", *how, "Go.", status=1).stderr


@pytest.mark.anyio
@pytest.mark.parametrize("locked", [True, False])
async def test_the_machines_policy_binds_the_sdk(built, monkeypatch, locked):
    monkeypatch.setenv("TACKROOM_POLICY", str(built.write("../m.yml", "deny: {tools: [bash]}")))
    with pytest.raises(TackroomError, match="bash, which is denied"):
        async with open_agent(built.root, locked=locked):
            pass


def test_a_locked_run_is_checked_against_a_given_policy(built):
    built.write("../good.yml", "require: [sandbox]")
    built.write("../bad.yml", "one_of: {model.config.model: [house]}")
    assert "bad.yml:1" in built.run("--locked", "--policy", "../bad.yml", "Go.", status=1).stderr
    assert built.run("--locked", "--policy", "../good.yml", "Go.").stdout == "Done.\n"


ACCEPT = {"code": "BUNDLE_EDITS_ROW", "layer": "bundle:vendor", "reason": "reviewed"}


def findings(project, target=None):
    report = audit_profile(target or project.root)
    return [(found.code, found.severity) for found in report.findings if found.code != "UNLOCKED"]


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({}, [("BUNDLE_EDITS_ROW", "note")]),
        ({"row": "retry", "until": "2999-01-01"}, [("BUNDLE_EDITS_ROW", "note")]),
        ({"until": "2020-01-01"}, [("BUNDLE_EDITS_ROW", "warning")]),
        ({"row": "other"}, [("BUNDLE_EDITS_ROW", "warning"), ("UNUSED_ACCEPT", "warning")]),
    ],
)
def test_an_accepted_finding_is_a_note_while_it_matches(project, more, expected):
    bundle = vendor(project, "- {id: retry, disabled: true}")
    project.profile("base", bundle, accept=[ACCEPT | more])
    assert findings(project) == expected


def test_an_acceptance_is_inherited_and_travels_with_its_reason(project):
    vendor(project, "- {id: retry, disabled: true}")
    org = {"name": "org", "bundles": ["base", {"path": "../profile/vendor"}], "accept": [ACCEPT]}
    project.write("../org/profile.yml", yaml.safe_dump(org))
    project.profile(extends=["../org"])
    project.cli("lock")
    project.cli("build", "-o", "a.tar.zst")

    for target in (".", "tackroom.lock", "a.tar.zst"):
        found, _ = project.json("audit", "--strict", "-p", target)["findings"]
        assert found["accepted"].items() >= {"reason": "reviewed", "layer": "profile:org"}.items()


@pytest.mark.parametrize(
    "entry",
    [
        {"code": "BUNDLE_EDITS_ROW"},
        ACCEPT | {"reason": " "},
        ACCEPT | {"code": "POLICY_VIOLATION"},
        ACCEPT | {"code": "LITERAL_CREDENTIAL"},
        ACCEPT | {"until": "2027-02-30"},
    ],
)
def test_a_malformed_acceptance_is_an_error(project, entry):
    project.profile("base", accept=[entry])
    assert [d.code for d in project.compile().diagnostics] == ["INVALID_VALUE"]


def test_an_accepted_warning_of_the_compiler_passes_strict(project):
    project.patch("- {id: approval, merge: {deny: [ours]}}")
    project.cli("check", "--strict", status=1)
    project.profile("base", accept=[{"code": "UNKNOWN_TOOL", "row": "approval", "reason": "late"}])
    project.cli("check", "--strict")


@pytest.mark.parametrize(
    "keys",
    [
        {"accept": [{"code": "LOOSENED_GUARD", "reason": "we need it"}]},
        {"policy": {"equals": {"permissions.config.preset": "danger-full-access"}}},
    ],
)
def test_never_accept_beats_a_descendants_accept_and_equals(project, keys):
    project.patch("- {id: permissions, merge: {preset: danger-full-access}}")
    under(project, {}, **keys)
    assert findings(project) == [("LOOSENED_GUARD", "note")]
    under(project, {"never_accept": ["LOOSENED_GUARD"]}, **keys)
    assert findings(project) == [("LOOSENED_GUARD", "warning")]
    project.cli("lock")
    assert findings(project, project.root / "tackroom.lock") == [("LOOSENED_GUARD", "warning")]


def test_a_diff_shows_a_new_acceptance_and_a_rule_that_an_ancestor_gave_up(project):
    policy = {"seal": ["sandbox"]}
    under(project, policy)
    project.cli("lock")
    under(project, {})
    project.profile("headless", extends=["../org"], policy=policy, accept=[ACCEPT])

    changes = project.json("diff")["changes"]

    assert {(c["kind"], c["subject"], c["security"]) for c in changes} == {
        ("added", "accept", True),
        ("moved", "policy", True),
    }
