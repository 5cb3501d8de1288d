"""The audit and diff pages in real Chromium. Each test fails on any console message."""

import contextlib
import json

import pytest
from drivers.web import scrolls_sideways
from dsh_stacks import add_bundle, add_package, install, lay_out, write
from playwright.sync_api import expect

from tackroom.compiler.project import Project
from tackroom.compiler.reports.page import audit_page
from tackroom.compiler.sources.options import Options

SECRET = "sk-0123456789abcdef0123"
MARKUP = "</script><img src=x>"


@pytest.fixture
def show(browser, tmp_path):
    trouble = []
    with contextlib.ExitStack() as stack:

        def start(text, width=1280):
            assert text.count(str(tmp_path)) == 0
            path = write(tmp_path / "page.html", text)
            context = browser.new_context(viewport={"width": width, "height": 800})
            page = stack.enter_context(context).new_page()
            page.on("pageerror", trouble.append)
            page.on("console", trouble.append)
            page.goto(path.as_uri())
            return page, page.get_by_label("List"), page.get_by_label("Details")

        yield start
    assert trouble == []


def audited(project, **options):
    return audit_page(Project(project.root, Options(project.home, **options)).audit())


@pytest.fixture
def risky(project):
    project.plugin(
        "tickets",
        requires={"tools": {}},
        tools=["tickets"],
        access=["network"],
        dependencies=["jinja2"],
        config={"additionalProperties": True},
    )
    project.write(
        "bundles/acme/patch.yml",
        """
        - insert: [{id: tickets, name: acme/tickets}]
        - {id: model, merge: {model: cheap}}
        - {id: retry, disabled: true}
    """,
    )
    with (project.root / "profile.yml").open("a") as profile:
        profile.write("\npolicy: {require: [tool-grep]}")
        profile.write("\naccept: [{code: BUNDLE_EDITS_ROW, row: retry, reason: we retry outside}]")
    project.patch(f"""
        - {{id: approval, merge: {{allow: [tickets]}}}}
        - {{id: tickets, merge: {{limit: 1}}}}
        - {{id: tickets, merge: {{limit: 2, note: "{MARKUP} \u202eabc"}}}}
        - {{id: permissions, merge: {{preset: !env [PRESET, read-only]}}}}
        - id: deepseek
          merge:
            api_key:
              {SECRET}
        - {{id: tool-grep, disabled: true}}
    """)
    return project


# For each kind of finding: its row, and some of its line.
LEADS = {
    "POLICY_VIOLATION": ("tool-grep", "id: tool-grep, disabled"),
    "LITERAL_CREDENTIAL": ("deepseek", "*" * len(SECRET)),
    "BUNDLE_EDITS_ROW": ("model", "model: cheap"),
    "LOOSENED_GUARD": ("approval", "allow: [tickets]"),
    "UNCOVERED_TOOL": ("tickets", "name: acme/tickets"),
    "SECURITY_FROM_ENVIRONMENT": ("permissions", "!env [PRESET"),
    "OVERRIDDEN_PATCH": ("tickets", "limit: 1"),
    "UNLOCKED": ("tickets", "name: acme/tickets"),
}


@pytest.mark.parametrize(("width", "codes"), [(1280, LEADS), (390, ["POLICY_VIOLATION"])])
def test_each_kind_of_finding_leads_to_its_row_and_its_line_and_back(risky, show, width, codes):
    text = audited(risky)
    assert SECRET not in text
    page, listed, details = show(text, width)
    listed.get_by_text("Not locked").click()

    for code in codes:
        row, line = LEADS[code]
        listed.locator(".finding", has_text=code).first.press("Enter")
        expect(details.locator("h2")).to_contain_text(code)
        details.locator(".row").press("Enter")
        expect(details.locator("h2 span")).to_have_text(row)
        details.locator(".finding", has_text=code).first.press("Enter")
        details.locator(".place a").first.press("Enter")
        expect(details.locator(".cited")).to_have_count(1)
        expect(details.locator(".cited")).to_contain_text(line)
        assert not scrolls_sideways(page)
        details.locator(".finding", has_text=code).first.press("Enter")
        expect(details.locator("h2")).to_contain_text(code)
        page.keyboard.press("Escape")
        expect(listed.locator(".finding", has_text=code).first).to_be_focused()


def test_the_policy_and_what_was_accepted_are_shown_with_their_rows(risky, show):
    page, listed, details = show(audited(risky))

    page.get_by_role("link", name="Policy", exact=True).click()
    listed.get_by_text("require: [tool-grep]").click()
    expect(listed.locator(".rule .tag")).to_have_text("broken")
    expect(details.locator(".cited")).to_contain_text("policy: {require")
    expect(details.locator(".row")).to_contain_text("tool-grep")
    listed.locator(".finding", has_text="accepted").click()
    expect(details.locator("dl")).to_contain_text("we retry outside")
    page.get_by_role("link", name="Contents").click()
    expect(listed.get_by_role("row", name="jinja2")).to_contain_text("tickets")


def test_keys_choose_a_row_the_address_keeps_it_and_values_stay_text(risky, show):
    page, listed, details = show(audited(risky))

    page.keyboard.press("/")
    page.keyboard.type("nothing-like-it")
    expect(listed).to_have_text("Nothing here matches “nothing-like-it”.")
    page.fill("#search", "acme/tick")
    expect(listed.locator(".row")).to_have_count(1)
    for key in ("ArrowDown", "End"):
        page.keyboard.press(key)
    expect(details.locator("h2 span")).to_have_text("tickets")
    page.reload()

    details.locator("summary", has_text="config.limit").click()
    expect(details.locator("details[open] li > code")).to_have_text(["1", "2"])
    expect(details.locator("summary", has_text="config.note")).to_contain_text(
        MARKUP + r" \u202eabc"
    )
    assert "\u202e" not in page.inner_text("body")
    assert page.locator("img").count() == 0
    details.locator("a.node").click()
    expect(details.locator("b.node")).to_have_text("tools")


def test_no_source_line_gives_a_secret_away(project):
    secrets = ["Zq8vLm3XkT9wRb2NcY7pHd4", "correcthorse", "batterystaple", "MIIEvQIBADANBg"]
    project.patch(f"""
        # api_key: {secrets[0]}
        - id: deepseek
          merge:
            api_key: >-
              {secrets[1]}
              {secrets[2]}
        # -----BEGIN PRIVATE KEY-----
        # {secrets[3]}
        - {{id: retry, disabled: true}}
    """)
    text = audited(project, sets=(f"anthropic.config.api_key={SECRET}",))
    assert "id: retry, disabled" in text
    assert [secret for secret in (*secrets, SECRET) if secret in text] == []


@pytest.mark.parametrize(
    "written",
    [
        "password: >-\n      hush\n      hush",
        'password: "hush\\\n      hush"',
        'password:\n      "hush\\x41"',
        "password: 'hush''hush, hush'",
        f"password:\n      hush/{'a/b+' * 300}",
        "# password:\n    #   hushhush",
        "password: !env [DB, hushhush]",
    ],
    ids=["folded", "continued", "escaped", "quoted", "long", "comment", "default"],
)
def test_a_secret_is_masked_however_it_is_spelt(project, written):
    project.plugin("db", config={"additionalProperties": True})
    project.patch(f"- id: db\n  merge:\n    {written}\n    size: 1\n")
    text = audited(project)
    assert "size: 1" in text
    assert "hush" not in text


def test_a_finding_in_a_list_or_in_a_set_up_leads_to_its_row(project, show):
    server = {"command": "notes", "args": ["--key", SECRET], "oauth": {"clientId": "me"}}
    servers = {"mcpServers": {"notes": server, "time": {"command": "time"}}, "other": 1}
    project.write("plug/.mcp.json", json.dumps(servers, indent=2))
    project.write("plug/agents/critic.md", "---\ndescription: Critic\nmodel: opus\n---\nGo.")
    for name, more in (("build", ""), ("ship", "allowed-tools: Bash\n")):
        project.write(f"plug/skills/{name}/SKILL.md", f"---\ndescription: It\n{more}---\nGo.")
    project.profile("base", "headless", {"path": "./plug"})
    _, listed, details = show(audited(project))

    for words, rows in {
        "LITERAL_CREDENTIAL": ["notes"],
        "`oauth`": ["notes"],
        "`model`": ["critic"],
        "`allowed-tools`": ["plug-skills"],
        "`other`": [],
    }.items():
        listed.locator(".finding", has_text=words).click()
        expect(details).to_contain_text(words)
        expect(details.locator(".row b")).to_have_text(rows)


def test_patches_of_one_name_and_the_cause_of_a_disabled_child_are_told(project, show):
    child = "{id: role, name: base/prompt-section, config: {text: Hello}}"
    project.patch(f"- insert: [{{id: team, group: true, config: [{child}]}}]")
    first = project.write("a/extra.yml", "- {id: role, merge: {text: Hi}}")
    second = project.write("b/extra.yml", "- {id: team, disabled: true}")
    _, listed, details = show(audited(project, patches=(first, second)))

    listed.locator("[data-row=role]").click()

    expect(details).to_contain_text("disabled with its group team, by cli:2 b/extra.yml:1")
    expect(details).to_contain_text("merge by cli:1 a/extra.yml:1")


def test_all_who_touched_a_row_are_seen_with_20_layers_and_2000_rows_of_dsh(
    project, show, tmp_path
):
    host = install(tmp_path / "install")
    add_package(host, "@deepseek-ai/dsh-tool", "export function apply() {}")
    rows = "".join(f"  - {{id: row-{n}, name: '@deepseek-ai/dsh-tool'}}\n" for n in range(2000))
    add_bundle(host, "@deepseek-ai/dsh-base", f"- insert:\n{rows}")
    patches = [f"- {{id: row-1999, config: {{size: {n}}}}}" for n in range(19)]
    project.root, cli = lay_out(tmp_path / "dsh", profile=patches[0], cli=patches[1:])
    project.write("package.json", '{"dsh": {"profile": {"bundles": ["@deepseek-ai/dsh-base"]}}}')
    page, listed, _ = show(audited(project, patches=tuple(cli), dsh_install=host))

    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        expect(listed.locator(".row:visible")).to_have_count(1)
        layers = listed.locator("[data-row=row-1999] .layer")
        layers.last.scroll_into_view_if_needed()
        expect(layers).to_have_count(20)
        expect(layers.last).to_be_in_viewport(ratio=0.9)
        assert not scrolls_sideways(page)
    listed.get_by_text("Rows that only built-in bundles touched (1,999)").click()
    expect(listed.locator("[data-row=row-0] .layer")).to_have_text(
        "bundle:@deepseek-ai/dsh-base insert"
    )


def test_the_diff_page_leads_from_a_change_to_its_words_and_to_its_row_in_both_states(
    project, show
):
    role = "- insert: [{id: role, name: base/prompt-section, config: {file: !path role.md}}]\n"
    project.write("role.md", "Be kind.\nKeep secrets.\n")
    project.patch(role)
    project.cli("lock")
    project.write("role.md", f"Be kind.\n{MARKUP}\n")
    project.patch(role + "- {id: permissions, merge: {preset: danger-full-access}}")
    done = project.cli("diff", "--format", "html", "--exit-code", status=1)
    page, listed, details = show(done.stdout)

    expect(listed.locator("h2")).to_contain_text(["New findings", "Security", "the model reads"])
    listed.locator(".change", has_text="role.md").click()
    expect(details.locator(".diff :is(.removed, .added)")).to_have_text(
        ["-Keep secrets.", f"+{MARKUP}"]
    )
    listed.locator(".change", has_text="permissions.config.preset").click()
    expect(details.locator(".cited")).to_contain_text("preset: danger-full-access")
    details.get_by_role("link", name="permissions").first.click()
    preset = details.locator("summary", has_text="config.preset")
    expect(preset).to_contain_text("workspace-write")
    page.get_by_role("link", name="After", exact=True).click()
    expect(preset).to_contain_text("danger-full-access")
