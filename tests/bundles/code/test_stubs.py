import ast
import inspect
import re
import typing

from hypothesis import given, settings
from hypothesis import strategies as st

from tackroom.bundles.code.stubs import render
from tackroom.runtime.seams.tools import Tool, Tools

HOSTILE = 'Ends """ here \\x \\\n```\nimport os\x00 "'


async def echo(call):
    return {"tool": call.tool.name, "arguments": call.arguments}


def register(model, name, parameters, description=""):
    tool = Tool(name=name, description=description, parameters=parameters, run=echo)
    return model.app.get("tools", Tools).register(model.agent.scope, tool)


async def stubs(model):
    await model.call("glob", pattern="*")
    system = model.session.request().system
    fence, source = re.search(r"^(`+)python\n(.*)\n\1$", system, re.M | re.S).groups()
    assert fence not in source
    names = {}
    exec(source, names)
    return names


async def test_stubs_are_sorted_typed_python_that_follows_the_tools(model):
    names = await stubs(model)

    methods = [name for name in vars(names["Tools"]) if not name.startswith("_")]
    assert methods == ["bash", "edit", "glob", "grep", "read", "write"]
    read = inspect.signature(names["Tools"].read)
    assert str(read).startswith("(self, *, file_path: str, offset: int = Ellipsis,")
    hints = typing.get_type_hints(read.return_annotation)
    assert hints == {"offset": int, "lines": list[str], "nextOffset": int | None}

    with register(model, "late", {}):
        assert hasattr((await stubs(model))["Tools"], "late")
    assert not hasattr((await stubs(model))["Tools"], "late")


async def test_names_that_python_refuses_are_callable_by_alias_and_as_they_are(model):
    keys = {key: {"description": HOSTILE} for key in ("from", "a-b", "a_b", "self", "9")}
    register(model, "get-it", {"properties": keys}, HOSTILE)
    register(model, "get_it", {})

    method = (await stubs(model))["Tools"].get_it_
    assert {*inspect.signature(method).parameters} == {
        "self",
        "from_",
        "a_b_",
        "a_b",
        "self_",
        "n9",
    }
    assert inspect.getdoc(method) == f"The tool get-it. {HOSTILE}"

    code = """
aliased = await tools.get_it_(from_=1, a_b_=2, a_b=3, self_=4, n9=5)
assert aliased == await tools["get-it"]({"from": 1, "a-b": 2, "a_b": 3, "self": 4, "9": 5})
return [aliased["tool"], *aliased["arguments"], (await tools.get_it())["tool"]]
"""
    assert await model.run(code) == (
        None,
        '["get-it", "from", "a-b", "a_b", "self", "9", "get_it"]',
    )


async def test_references_unions_and_recursion_keep_their_types(model):
    children = {"type": "array", "items": {"$ref": "#/$defs/node"}}
    node = {"properties": {"in": {"enum": ["a", 1]}, "children": children}, "required": ["in"]}
    root = {"anyOf": [{"$ref": "#/$defs/node"}, {"type": "null"}]}
    register(model, "walk", {"properties": {"root": root}, "$defs": {"node": node}})

    names = await stubs(model)

    assert typing.get_type_hints(names["Tools"].walk)["root"] == names["Node"] | None
    assert names["Node"].__required_keys__ == {"in"}
    node = names["Node"]
    hints = typing.get_type_hints(node, names)
    assert hints == {"in": typing.Literal["a", 1], "children": list[node]}


KEYWORDS = "type properties items anyOf allOf enum const $ref required description default more"
WORDS = st.sampled_from([*KEYWORDS.split(), "object", "array", "#", "None"]) | st.text(max_size=5)
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=12,
)


@settings(max_examples=60)
@given(st.text(), st.dictionaries(WORDS, ANYTHING, max_size=3))
def test_any_schema_and_description_give_one_valid_method(description, properties):
    schema = {"properties": properties}
    tool = Tool(name="t", description=description, parameters=schema, output=schema, run=echo)

    module = ast.parse(render([tool]))

    compile(module, "stubs", "exec")
    [method] = module.body[-2].body
    assert len(method.args.kwonlyargs) == len(properties) and len(method.body) == 1
