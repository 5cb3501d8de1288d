"""Tools that a provider would refuse, and with them every request."""

import json

import jsonschema
import pytest

from support import ask, call, calls, results

pytestmark = pytest.mark.anyio
PLUGIN = """
import json

from tackroom.runtime import plugin
from tackroom.runtime.seams.tools import Tool


@plugin
async def apply(config: object, scope):
    async def run(call):
        return "ok"

    for name, schema in json.loads({schemas!r}).items():
        tool = Tool(name=name, description="Do.", parameters=schema, run=run)
        scope.get("tools", object).register(scope, tool)
"""
TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


def branch(**properties):
    closed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}


# Each schema, with arguments that it allows, and arguments that even its folded form refuses.
SCHEMAS = {
    "one_of": (
        {"oneOf": [branch(kind={"const": "a"}, url=TEXT), branch(kind={"const": "b"}, id=NUMBER)]},
        [{"kind": "a", "url": "x"}, {"kind": "b", "id": 1}],
        [{"url": "x"}, {"kind": "c"}, {"kind": "b", "id": "x"}],
    ),
    "either_key": (
        {
            "type": "object",
            "properties": {"a": TEXT, "b": TEXT},
            "anyOf": [{"required": ["a"]}, {"required": ["b"]}],
            "not": {"required": ["a", "b"]},
        },
        [{"a": "x"}, {"b": "x"}],
        [{"a": 1}],
    ),
    "all_of": (
        {
            "allOf": [{"$ref": "#/$defs/base"}, True, {"anyOf": [{"properties": {"n": NUMBER}}]}],
            "$defs": {"base": {"properties": {"a": TEXT}, "required": ["a"]}},
        },
        [{"a": "x", "n": 1}],
        [{"n": 1}, {"a": "x", "n": "x"}],
    ),
    "into_a_branch": (
        {"anyOf": [branch(a=NUMBER), branch(b={"$ref": "#/anyOf/0/properties/a"})]},
        [{"b": 1}],
        [{"b": "x"}],
    ),
    "recursive": (
        {
            "$ref": "#/$defs/n",
            "$defs": {"n": {"properties": {"next": {"$ref": "#/$defs/n"}, "a": TEXT}}},
        },
        [{"next": {"next": {}}}],
        [{"next": {"a": 1}}],
    ),
    "any_list": (
        branch(rows={"type": "array", "items": {"anyOf": [{"type": ["array", "null"]}]}}),
        [{"rows": [[1, "x"], None]}],
        [{"rows": [1]}],
    ),
    "null_required": ({"properties": {"a": TEXT}, "required": None}, [{}], [{"a": 1}]),
    "bare": ({}, [{}], []),
}


def offer(project, schemas):
    project.plugin("many", PLUGIN.format(schemas=json.dumps(schemas)), requires={"tools": {}})


@pytest.mark.parametrize("api", ["messages", "chat", "responses"])
async def test_a_root_that_is_no_plain_object_is_folded(project, use, claude, gpt, api):
    offer(project, {name: schema for name, (schema, _, _) in SCHEMAS.items()})
    host = claude if api == "messages" else gpt
    if host is claude:
        use("anthropic", host)
    else:
        use("openai", host, api=api)
    mixed = call("one_of", kind="a", id=1)
    host.answers += [calls(call("one_of", kind="b", id=1), mixed), {"text": "Done."}]

    async with project.agent() as agent:
        assert await ask(agent) == {"kind": "completed"}

    tools = [tool.get("function", tool) for tool in host.seen[0].body["tools"]]
    sent = {tool["name"]: tool.get("parameters") or tool["input_schema"] for tool in tools}
    for name, (_, allowed, refused) in SCHEMAS.items():
        fits = jsonschema.Draft202012Validator(sent[name]).is_valid
        assert all(map(fits, allowed)) and not any(map(fits, refused)), name
    assert sent["one_of"]["description"].endswith("arguments: (kind, url) or (kind, id).")
    assert [code for code, _ in results(agent.session)] == [None, "INVALID_ARGS"]


@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_too_many_tools_is_an_error_that_names_the_rows_and_a_filter(project, use, gpt, api):
    offer(project, {f"tool_{number}": {"type": "object"} for number in range(130)})
    use("openai", gpt, api=api, retry={"max_retries": 2})

    async with project.agent() as agent:
        failure = (await ask(agent))["failure"]

    assert failure["code"] == "TOO_MANY_TOOLS" and len(gpt.seen) == 1
    for part in ("128", "136 tools", "130 from row 'many'", "`tools: {allow: [NAME]}`"):
        assert part in failure["message"]
