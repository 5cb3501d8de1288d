"""What counts as a literal credential, and that none leaves the file that it is written in."""

import json
import random
import string

import pytest
from archives import members, repack_with_sums, resealed
from click.testing import CliRunner
from dsh_stacks import install, lay_out

from support import REPOSITORY
from tackroom.compiler import compile_profile
from tackroom.compiler.cli import tackroom
from tackroom.compiler.model.diagnostics import diagnostics_of
from tackroom.compiler.reports.problems import render
from tackroom.runtime import TackroomError

KEY = "Zq8vLm3XkT9wRb2NcY7pHd4"
ANY = {"description": "Any value."}
SCHEMA = {"properties": {"licence": ANY, "seat": {"properties": {"code": ANY}}, "any": ANY}}


@pytest.fixture
def project(project):
    project.profile()
    project.plugin("desk", config=SCHEMA, credentials=["licence", "seat.code"])
    assert not project.compile().diagnostics
    return project


def shown(diagnostics):
    return "\n".join(line for found in diagnostics for line in render(found))


def command(*arguments):
    """All that a command prints, run in this process."""
    done = CliRunner().invoke(tackroom, list(map(str, arguments)))
    if isinstance(done.exception, TackroomError):
        return done.output + shown(diagnostics_of(done.exception))
    assert isinstance(done.exception, SystemExit | None), done.exception
    return done.output


def built(project):
    command("lock", "-p", project.root)
    return command("build", "-p", project.root, "-o", project.home / "a.tar.zst")


@pytest.mark.parametrize(
    "written",
    [
        f'base_url: "https://h.example/v1?key={KEY}"',
        f'url: "https://h.example/a?sv=1&sig={KEY}%3D"',
        f'url: "https://{KEY}@h.example/repo.git"',
        f"Ocp-Apim-Subscription-Key: {KEY}",
        f"X-Functions-Key: {KEY}",
        f"api_kye: {KEY}",
        f"SECRET_KEY_BASE: {KEY}",
        f"GH_PAT: {KEY}",
        f"Cookie: session={KEY}",
        f"api_keys: [{KEY}]",
        f'args: [--header, "X-Api-Key: {KEY}"]',
        f'command: "serve --api-key {KEY}"',
        f"""body: '{{"token": "{KEY}"}}'""",
        f"OPENAIKEY: {KEY}",
        f'url: "https://h.example/api/run?code={KEY}=="',
        'url: "https://h.example/v1?key=hunter2abcdefghijklmnop"',
        "url: postgres://me:hunter2/x+y@db/x",
        "url: postgres://me@corp.example:hunter2@db/x",
        'url: "jdbc:postgresql://db/x?user=me&password=h2h2"',
        "dsn: me:hunter2@tcp(db:3306)/x",
        "AWS_SECRET_ACCESS_KEY: /JALRXUTNFEMI/hunter2/bPxRfiCY",
        "DBPASS: hunter2",
        "DB_PASS: hunter2",
        "DB_PASS: 20240101",
        "dsn: host=db user=me password=hunter2",
        'dsn: "Server=db;Uid=me;Pwd=hunter2;"',
        "url: redis://:hunter2@db",
        f"secret: /hunter2/{KEY}",
        f"bearer: {KEY}",
        f"url: https://discord.com/api/webhooks/1234/{KEY}",
        f"url: https://api.telegram.org/bot1234:{KEY}/getMe",
    ],
)
def test_a_credential_is_found_by_its_name_or_shape(project, written):
    project.patch(f"- id: desk\n  merge:\n    any:\n      {written}")
    compiled = project.compile()
    assert [found.code for found in compiled.diagnostics] == ["LITERAL_CREDENTIAL"]
    said = shown(compiled.diagnostics) + json.dumps(compiled.manifest.document)
    assert not any(secret in said for secret in (KEY, "hunter2", "20240101"))


@pytest.mark.parametrize(
    "written",
    [
        "GOOGLE_APPLICATION_CREDENTIALS: /etc/gcp/sa.json",
        "private_key: ~/.ssh/id_ed25519",
        "credentials: keys/sa.json",
        "GOOGLE_APPLICATION_CREDENTIALS: $HOME/sa.json",
        "GOOGLE_APPLICATION_CREDENTIALS: /tmp/tmpk3x9a1zq/account",
        "stop_token: STOP",
        "text: postgresql://USER:PASSWORD@HOST/db",
        "SORT_KEY: created_at",
        "DEDUPE_KEY: user_id",
        "S3_KEY: reports/2024/a.csv",
        "kms_key_id: 3f2a9c1d-5e7b-3f2a-9c1d-5e7b3f2a9c1d",
        "url: git+ssh://git@h.example:org/repo@v1",
        "url: http://localhost:4873/pkg@latest?code=en",
        "JIRA_PROJECT_KEY: PLATFORM",
        f"PUBLIC_KEY: {KEY}",
        "key: customfield10001",
        "api_key: EMPTY",
        "api_key: not-needed",
        "api_key: your-api-key-here",
        "api_key: sk-xxxxxxxxxxxxxxxxxxxxxxxx",
        "Authorization: Bearer <token>",
        "text: Call /v1/items?token=<token> or ?api_key={api_key} or ?token=YOUR_TOKEN.",
        "text: Write connect(password=password, token=self.token). The key is brevity.",
        "text: postgresql://USER:<password>@HOST/db",
        "url: https://h.example:8443/list?sort_key=created_at&key=name",
        "url: ssh://git@h.example/repo",
        'TOKENIZERS_PARALLELISM: "false"',
        "max_tokens: unlimited",
        "token_file: secrets/token",
        "first_pass: outline",
        "auth: oauth2",
        "model: sk-learn-documentation-helper",
        "rev: 3f2a9c1d5e7b3f2a9c1d5e7b3f2a9c1d5e7b3f2a",
    ],
)
def test_an_ordinary_value_is_no_credential(project, written):
    project.patch(f"- id: desk\n  merge:\n    any:\n      {written}\n# {written}")
    assert not project.compile().diagnostics
    assert "Built" in built(project)


@pytest.mark.parametrize(
    ("comment", "is_refused"),
    [
        (f"api_key: {KEY}", True),
        (f"the old key was {KEY}", True),
        (f"- {{id: desk, merge: {{api_kye: {KEY}}}}}", True),
        ("password: hunter2  # until May", True),
        ("licence: open-sesame", True),
        ("api_key: !env OTHER_KEY", False),
        ("token: ask the platform team", False),
        ("password: optional", False),
        ("the key order changed in 3f2a9c1d5e7b3f2a9c1d", False),
    ],
)
@pytest.mark.parametrize("name", ["patch.yml", "bundles/acme/patch.yml"])
def test_a_comment_ships_unless_it_holds_a_credential(project, name, comment, is_refused):
    before = (project.root / name).read_text() if name != "patch.yml" else ""
    project.write(name, f"# {comment}\n{before}")
    said = built(project)
    assert ("patch.yml:1 holds a credential" in said) == is_refused
    assert (project.home / "a.tar.zst").exists() != is_refused


@pytest.mark.parametrize(
    "patch",
    [
        "- {id: desk, merge: {licence: open sesame}}\n- {id: desk, merge: {licence: !env L}}",
        "- {id: desk, merge: {seat: {code: open sesame}}}\n- {id: desk, remove: true}",
        "- {id: desk, merge: {licence: !env [L, open sesame]}}",
        "- {id: desk, append: {licence: [open sesame]}}",
        "- {id: desk, merge: {any: &a open sesame, licence: *a}}",
        "- insert: [{id: g, group: true, config: [{id: b, name: acme/desk, config: "
        "{licence: open sesame}}]}]",
    ],
)
def test_a_literal_under_a_declared_key_is_a_credential(project, patch):
    project.patch(patch)
    compiled = project.compile()
    assert [found.code for found in compiled.diagnostics] == ["LITERAL_CREDENTIAL"]
    assert "sesame" not in shown(compiled.diagnostics) + json.dumps(compiled.manifest.document)


@pytest.mark.parametrize(
    "patch",
    [
        "- {id: desk, merge: {licnce: open sesame}}",
        "- {id: dsk, merge: {licence: open sesame}}",
        "- {id: desk, merge: {licence: open sesame]}",
        "- {id: desk, merge: {pasword: open sesame}}",
    ],
)
def test_a_quoted_line_hides_what_was_meant_for_a_credentials_key(project, patch):
    project.patch(patch)
    said = shown(project.compile().diagnostics)
    assert "*****" in said and "sesame" not in said


def test_a_declared_key_takes_a_placeholder_or_a_vouched_value(project):
    project.patch("- {id: desk, merge: {licence: !plain community, seat: {code: EMPTY}}}")
    assert not project.compile().diagnostics


@pytest.mark.parametrize(
    "layer",
    [
        {"patch": "- {id: desk, merge: {any:read-only}}"},
        {"patch": "- {id:desk, merge: {any: 1}}"},
        {"patch": "- {id: desk, disabled:true}"},
        {"patch": "- insert: [{id: b, name:acme/desk}]"},
        {"patch": "- {id: desk, merge: {licence:!env NAME}}"},
        {"patch": "- {id: desk, merge: {licence:sesame}}"},
        {"patch": "- {id: desk, merge: {any: {api_key:sk-0123456789abcdef0123456789sesame}}}"},
        {"sets": ["desk.config.any={password:sesame}"]},
    ],
)
def test_a_missing_space_is_one_error(project, layer):
    project.patch(layer.get("patch", ""))
    [found] = project.compile(sets=layer.get("sets", ())).diagnostics
    assert found.severity == "error" and "a space is missing" in found.message
    assert "sesame" not in shown([found])


@pytest.mark.parametrize("merge", ["\n    password:sesame", "{any:[1]}"])
def test_a_missing_space_is_named_where_yaml_reads_no_key(project, merge):
    project.patch(f"- id: desk\n  merge: {merge}")
    said = shown(project.compile().diagnostics)
    assert "a space is missing" in said and "sesame" not in said


@pytest.mark.parametrize(
    ("key", "default", "is_refused"),
    [
        ("api_key", KEY, True),
        ("licence", "open-sesame", True),
        ("headers", f"{{X-Api-Key: {KEY}}}", True),
        ("api_key", "EMPTY", False),
        ("api_key", "!plain community", False),
    ],
)
def test_a_default_that_no_row_uses_ships_unless_it_is_a_credential(
    project, key, default, is_refused
):
    project.profile("base", "headless", {"path": "spare"})
    plugin = (
        f"{{entry: 'a:apply', credentials: [{key}], config: {{properties: {{{key}: DEFAULT}}}}}}"
    )
    plugin = plugin.replace("DEFAULT", f"{{default: {default}}}")
    project.write("spare/bundle.yml", f"name: spare\nversion: 1.0.0\nplugins:\n  a: {plugin}\n")
    project.write("spare/a.py", "")
    assert ("spare/bundle.yml:4 is a credential" in built(project)) == is_refused
    assert (project.home / "a.tar.zst").exists() != is_refused


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("profile.yml", "description: See https://h.example/v1?key=SECRET"),
        ("profile.yml", "accept: [{code: DROPPED_KEYS, reason: 'See /v1?key=SECRET'}]"),
        ("profile.yml", "policy: {one_of: {sandbox.config.runner: [auto, sk-SECRET]}}"),
        ("spare/bundle.yml", "description: See https://h.example/v1?key=SECRET"),
        ("spare/bundle.yml", "plugins: {a: {entry: 'a:b', config: {examples: [{token: SECRET}]}}}"),
    ],
)
def test_a_credential_outside_every_row_is_neither_locked_nor_shipped(project, name, line):
    project.profile("base", "headless", {"path": "spare"})
    project.write("spare/bundle.yml", "name: spare\nversion: 1.0.0\n")
    project.write("spare/a.py", "")
    project.write(name, f"{(project.root / name).read_text()}\n{line.replace('SECRET', KEY)}\n")

    said = command("lock", "-p", project.root) + built(project)

    assert "LITERAL_CREDENTIAL" in said and KEY not in said
    assert not (project.home / "a.tar.zst").exists()
    assert not any(KEY in lock.read_text() for lock in project.root.glob("tackroom.lock"))


@pytest.mark.parametrize(
    "merge",
    [f"{{apky: {KEY.lower()}}}", "{api_key 0123456789abcdef0123}", "api_key 0123456789abcdef"],
)
def test_a_message_hides_a_secret_in_lower_case_too(project, merge):
    project.patch(f"- id: desk\n  merge: {merge}")
    said = shown(project.compile().diagnostics)
    assert "error" in said and merge.split()[1].rstrip("}") not in said


def test_a_key_may_hold_a_colon_if_it_is_quoted_or_has_a_value(project):
    project.patch('- {id: desk, config: {any: {"a:b": null, llama3:8b: 1, c:d: null}}}')
    assert not project.compile().diagnostics


def test_a_key_is_screened_as_a_value_is(project):
    project.patch(f"- {{id: desk, merge: {{any: {{sk-{KEY}: ann}}}}}}")
    [found] = project.compile().diagnostics
    assert (found.code, found.severity) == ("LITERAL_CREDENTIAL", "error")
    assert KEY not in shown([found]) + command("audit", "-p", project.root, "--json")

    project.patch(f"- {{id: desk, merge: {{any: {{!plain sk-{KEY}: ann}}}}}}")
    assert not project.compile().diagnostics


def test_an_archive_that_a_laxer_rule_let_through_verifies_and_takes_layers(project):
    url = f"https://h.example/v1?key={KEY}"
    project.patch(f'- {{id: desk, merge: {{any: !plain "{url}", seat: {{"code:1": null}}}}}}')
    archive = project.home / "a.tar.zst"
    built(project)
    files = members(archive)
    files["patch.yml"] = files["patch.yml"].replace(b"!plain ", b"")
    files["patch.yml"] = files["patch.yml"].replace(b'"code:1": null', b"code:1")
    repack_with_sums(archive, files)

    assert "Verified" in command("verify", archive)
    compiled = compile_profile(archive, home=project.home, sets=["desk.config.licence=sesame"])
    assert compiled.distribution.secrets == {
        ("desk", "config.any"): url,
        ("desk", "config.licence"): "sesame",
    }


def test_reports_mask_what_an_earlier_release_let_into_a_lock(project):
    def plant(document):
        [row] = [row for row in document["rows"] if row["id"] == "deepseek"]
        row["config"]["base_url"] = f"https://h.example/v1?key={KEY}"
        value = {f"api_key:sk-{KEY}": None, "base_url": row["config"]["base_url"]}
        edit = {"layer": "profile", "file": "patch.yml", "op": "merge", "field": "config"}
        row["provenance"]["edits"].append({**edit, "value": value})

    files = members(REPOSITORY / "tests/formats/release-0.1.0/acme-agent.tar.zst")
    earlier, lock = project.home / "earlier.lock", project.home / "tackroom.lock"
    archive = project.home / "a.tar.zst"
    earlier.write_bytes(files["tackroom.lock"])
    lock.write_bytes(resealed(files["tackroom.lock"], plant))
    repack_with_sums(archive, files | {"tackroom.lock": lock.read_bytes()})

    reports = [["why", "deepseek"], ["why", "deepseek", "--json"], ["audit", "--format", "html"]]
    reports += [["dump"], ["dump", "--json"]]
    said = [command(*report, "-p", place) for report in reports for place in (lock, archive)]
    said += [command(*report, "-p", archive, "--set", "retry.disabled=true") for report in reports]
    for text in (*said, command("diff", lock, earlier), command("diff", earlier, lock, "--json")):
        assert "base_url" in text and KEY not in text


def test_a_dependencys_address_loses_its_login(project):
    project.plugin("feed", dependencies=[f"feed @ git+https://me:{KEY}@h.example/feed.git"])

    said = command("lock", "-p", project.root) + command("audit", "-p", project.root)
    said += (project.root / "tackroom.lock").read_text()

    assert "git+https://h.example/feed.git" in said and KEY not in said


SPELLINGS = [
    "api_key: {0}",
    'api_key: "{0}"',
    "api_kye: {0}",
    "api_key:{0}",
    "any: {{api_key:{0}}}",
    "any: {{sk-{0}: 1}}",
    "any: {{Ocp-Apim-Subscription-Key: {0}}}",
    "any: {{DB_PASS: {0}, GH_PAT: {0}}}",
    'any: "https://h.example/v1?key={0}"',
    'any: "postgres://me:{0}@db/x"',
    "any: [--token, {0}]",
    "api_key {0}",
    "any: {{}}# api_key: {0}",
    "any: 1 # api_key: {0}",
    "any: 1\n    # api_key:\n    #   {0}",
]
NATIVE_SPELLINGS = ["licence: {0}", "licence: !env [L, {0}]", "seat: {{code: {0}}}"]
NATIVE_SPELLINGS += ["any: {{api_key: !env {0}}}", "licence: !env L # {0}"]
NATIVE_SPELLINGS += ["any: {{api_key {0}}}", "any: {{X-Api-Key, {0}}}"]
REPORTS = [
    ["check"],
    ["dump"],
    ["dump", "--json"],
    ["why", "desk"],
    ["audit", "--json"],
    ["lock"],
    ["pin", "v1"],
]


def planted(seed, spellings):
    chance = random.Random(seed)
    body = chance.choices(string.ascii_letters + string.digits, k=chance.randint(16, 36))
    secret = "k7Q2" + "".join(body)
    return chance, secret, spellings[seed % len(spellings)].format(secret)


def everything_made(folder, written, *arguments):
    """What the commands print, and every lock and archive that they make."""
    made = [command(*report, *arguments) for report in REPORTS]
    made.append(command("build", *arguments, "-o", folder / "built.tar.zst"))
    for path in set(folder.rglob("*")) - written:
        if path.name.endswith(".tar.zst"):
            made.append(repr(members(path)))
        elif path.name == "tackroom.lock":
            made.append(repr(path.read_bytes()))
    assert not any("No such option" in text for text in made)
    return "\n".join(made)


@pytest.mark.parametrize("seed", range(66))
def test_a_planted_secret_is_in_no_lock_artifact_report_or_message(project, tmp_path, seed):
    chance, secret, line = planted(seed, SPELLINGS + NATIVE_SPELLINGS)
    patch = f"- id: desk\n  merge:\n    {line}\n"
    if chance.random() < 0.5:
        patch += "- {id: desk, config: {}}\n"
    arguments = ["-p", project.root]
    match chance.choice(["bundle", "profile", "home", "file", "set"]):
        case "bundle":
            path = project.root / "bundles/acme/patch.yml"
            project.write(path, path.read_text() + patch)
        case "profile":
            project.patch(patch)
        case "home":
            project.write(project.home / "patch.yml", patch)
        case "file":
            arguments += ["--patch", project.write(tmp_path / "more.yml", patch)]
        case "set":
            arguments += ["--set", "desk.config={" + line.partition(" #")[0].strip() + "}"]

    assert secret not in everything_made(tmp_path, set(tmp_path.rglob("*")), *arguments)


@pytest.mark.parametrize("seed", range(30))
def test_a_secret_planted_in_a_dsh_profile_stays_there_too(tmp_path, monkeypatch, seed):
    chance, secret, line = planted(seed, SPELLINGS)
    rows, patch = "- insert: [{id: desk, name: plug}]\n", f"- id: desk\n  config:\n    {line}\n"
    stack = ([rows + patch], "[]\n") if chance.random() < 0.3 else ([rows], patch)
    root, _ = lay_out(tmp_path / "dsh", *stack)
    arguments = ["-p", root, "--dsh-install", install(tmp_path / "install", "0.1.0-rc.8")]

    made = everything_made(tmp_path, set(tmp_path.rglob("*")), *arguments)
    assert "desk" in made and secret not in made


def test_a_package_that_is_named_like_a_credential_ships(tmp_path):
    root, _ = lay_out(tmp_path / "dsh", ["- insert: [{id: desk, name: plug}]\n"], "[]\n")
    (root / "pnpm-lock.yaml").write_text("snapshots: {plug: {dependencies: {jsonwebtoken: 9.0.2}}}")
    arguments = ["-p", root, "--dsh-install", install(tmp_path / "install", "0.1.0-rc.8")]

    said = command("lock", *arguments) + command("pin", "v1", *arguments)

    assert (root / "pins/v1.tar.zst").exists(), said
