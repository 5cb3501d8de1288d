"""A plugin that takes no care still shows no credential, and a child process inherits none."""

import json
from urllib.parse import quote

import pytest

from support import ask, call, calls, results
from tackroom.runtime import TackroomError
from tackroom.runtime.seams.sandbox import Sandbox

pytestmark = pytest.mark.anyio
LICENCE = 'open "sesame"/é'
SCHEMA = {"properties": {"licence": {"type": "string"}, "any": {}}}
HEAD = """
import logging, warnings
from tackroom.runtime import TackroomError, plugin
from tackroom.runtime.seams.models import Route
from tackroom.runtime.seams.tools import Tool, Tools

@plugin
async def apply(config, scope):
    said = "bad " + config["licence"]
"""


@pytest.fixture
def careless(project, monkeypatch):
    monkeypatch.setenv("PLAINLY_NAMED", LICENCE)

    def write(body="", patch="", **declared):
        project.plugin("desk", HEAD + body, config=SCHEMA, credentials=["licence"], **declared)
        project.patch(f"- {{id: desk, merge: {{licence: !env PLAINLY_NAMED}}}}\n{patch}")

    return write


async def test_every_credential_is_masked_in_every_spelling(project, careless, monkeypatch):
    monkeypatch.setenv("DATABASE", "postgres://me:p%40ss-word@db/x")
    monkeypatch.setenv("VISIT", "plain words")
    values = "!env DATABASE, host=db password=hunter2, {token: written-out, api_key: EMPTY}"
    careless(patch=f"- {{id: desk, merge: {{any: [{values}, {{Cookie: !env VISIT}}]}}}}")
    secrets = [LICENCE, quote(LICENCE), quote(LICENCE, safe=""), json.dumps(LICENCE)[1:-1]]
    secrets += ["p%40ss-word", "p@ss-word", "hunter2", "written-out", "plain words"]
    async with project.boot() as app:
        assert {app.scope.redact(f"<{secret}>") for secret in secrets} == {"<[redacted]>"}
        assert app.scope.redact("EMPTY at postgres://me@db/x") == "EMPTY at postgres://me@db/x"
        assert app.scope.redact("hunter2 written-out", is_data=True) == "hunter2 [redacted]"
        assert app.scope.redact("a fetched one", also=["fetched"], mask="*") == "a * one"


@pytest.mark.parametrize("error", ["ValueError(said)", "TackroomError('NO', said, said)"])
async def test_a_failed_boot_shows_none(project, careless, error):
    careless(f"    raise {error}")
    with pytest.raises(TackroomError, match=r"bad \[redacted\]") as raised:
        async with project.boot():
            pass
    assert "sesame" not in repr(raised.value) + repr(raised.value.__cause__)


async def test_no_logger_shows_one(project, careless, caplog):
    careless(
        "    logging.getLogger('theirs').warning('it is %r', said)\n"
        "    logging.getLogger('theirs').error('failed', exc_info=ValueError(said))"
    )
    async with project.boot():
        assert "sesame" not in caplog.text
        assert caplog.messages == ["it is 'bad [redacted]'", "failed: ValueError: bad [redacted]"]


def test_a_warning_and_a_crashed_front_end_show_none(project, careless):
    project.profile("base")
    body = """
    warnings.warn(said)
    class Front:
        async def run(self, arguments):
            raise OSError(said)
    scope.provide("frontend", Front())"""
    careless(body, provides={"frontend": {"version": "1.0.0"}})
    said = project.run(status=1).stderr
    assert said.count("bad [redacted]") == 2 and "sesame" not in said


async def test_a_failed_tool_shows_none(project, careless):
    body = """
    async def run(call):
        raise ValueError(said)
    tool = Tool(name="desk", description="Fails.", parameters={"type": "object"}, run=run)
    scope.get("tools", Tools).register(scope, tool)"""
    careless(body, requires={"tools": {}}, tools=["desk"])
    async with project.agent([calls(call("desk")), {"text": "Done."}]) as agent:
        await ask(agent)
        assert "bad [redacted]" in results(agent.session)[0][1]


@pytest.mark.parametrize("ending", ["pass", "raise ValueError(said)"])
async def test_a_failed_model_shows_none(project, careless, ending):
    body = f"""
    class Adapter:
        def route(self, config):
            return Route()
        async def stream(self, request):
            {ending}
            failure = dict(code="AUTH", message=said)
            yield dict(type="finish", reason=dict(kind="error", failure=failure))
    scope.provide("adapter", Adapter())"""
    offer = {"adapter": {"version": "1.0.0", "features": ["desk"]}}
    careless(body, "- {id: model, merge: {provider: desk}}", provides=offer)
    async with project.agent() as agent:
        assert "bad [redacted]" in (await ask(agent))["failure"]["message"]
        assert "sesame" not in repr([event.data for event in agent.session.events])


async def test_a_child_inherits_settings_and_no_credential(project, careless, monkeypatch):
    withheld = {
        "DB_PASS": "hunter2",
        "GH_PAT": "x",
        "MYSQL_PWD": "1234",
        "PGPASSWORD": "postgres",
        "SECRET_KEY_BASE": "plainwords",
        "STRIPE_KEY": "test-key",
        "JWT_KEY": "super_secret",
        "OPENAIKEY": "Zq8vLm3XkT9wRb2NcY7pHd4",
        "VAULT_SECRET_ID": "3f2a9c1d-5e7b-3f2a-9c1d-5e7b3f2a9c1d",
        "SMTP_PASSWORD": "$unshine",
        "npm_config__authToken": "abc",
        "DATABASE_URL": "postgres://me:hunter2@db/x",
        "AMQP_URL": "amqp://me:$ecret@queue/x",
        "MONGO_URL": "mongodb://me:a/b#c@db/x",
        "ODBC": "Server=db;Uid=me;Pwd=hunter2",
        "INNOCENT": "ghp_0123456789abcdefghij0123",
    }
    inherited = {
        "TOKENIZERS_PARALLELISM": "false",
        "GOOGLE_APPLICATION_CREDENTIALS": "/etc/gcp/sa.json",
        "SORT_KEY": "created_at",
        "MAX_TOKENS": "4096",
        "AUTH_PROVIDER": "github",
        "TOKEN_TTL": "30m",
        "KEYBOARD": "us",
        "MONKEY": "banana",
        "SSH_AUTH_SOCK": "/tmp/ssh-XXb2Nc7pHd4k/agent.7",
        "VLLM_API_KEY": "EMPTY",
        "REDIS_URL": "redis://db:6379/0",
        "PWD": "/tmp",
        "OLDPWD": "/",
    }
    for name, value in (withheld | inherited).items():
        monkeypatch.setenv(name, value)
    careless()
    async with project.boot() as app:
        environment = app.get("sandbox", Sandbox).environment()
    assert not environment.keys() & {*withheld, "PLAINLY_NAMED"}
    assert {name: environment.get(name) for name in inherited} == inherited
