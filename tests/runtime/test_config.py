"""What a plugin receives as its config."""

import inspect
from typing import Any

import attrs
import config_cases as cases
import pytest

from tackroom.runtime import JsonObject, TackroomError, plugin
from tackroom.runtime.structuring import misfits, strict_converter


async def received(annotation, config):
    """The config that a plugin with this annotation is mounted with."""
    got = []

    async def setup(config, scope):
        got.append(config)

    if annotation is not inspect.Parameter.empty:
        setup.__annotations__["config"] = annotation
    await plugin(setup).mount(config, None)
    return got[0]


async def field_received(annotation, value):
    config_class = attrs.make_class("Config", {"field": attrs.field(type=annotation)})
    config_class.__module__ = cases.__name__  # Where a name in quotes is looked up.
    return (await received(config_class, {"field": value})).field


@pytest.mark.parametrize(("annotation", "value", "wanted"), cases.UNCHANGED)
async def test_a_field_gets_what_the_first_release_gave_it(annotation, value, wanted):
    assert repr(await field_received(annotation, value)) == repr(wanted)


@pytest.mark.parametrize(("annotation", "value", "wanted"), cases.CONVERTED)
async def test_a_field_gets_the_type_that_it_names(annotation, value, wanted):
    assert repr(await field_received(annotation, value)) == repr(wanted)


@pytest.mark.parametrize(("annotation", "value", "problem"), cases.REFUSED)
async def test_nothing_is_coerced_and_no_value_is_quoted(annotation, value, problem):
    with pytest.raises(TackroomError) as caught:
        await field_received(annotation, value)

    assert caught.value.message == f"config.field{problem}"
    assert caught.value.__context__ is None


@pytest.mark.parametrize(
    "annotation", [inspect.Parameter.empty, dict, Any, object, None, JsonObject, "JsonObject"]
)
async def test_a_plugin_without_a_class_gets_the_dict(annotation):
    config = await received(annotation, {"root": "~", "depth": [1]})

    assert (type(config), config) == (dict, {"root": "~", "depth": [1]})


async def test_a_validator_of_the_plugin_speaks_for_itself():
    def positive(config, field, value):
        if value < 1:
            raise TackroomError("TOO_LOW", "the limit is below 1")

    config_class = attrs.make_class("Config", {"limit": attrs.field(type=int, validator=positive)})

    with pytest.raises(TackroomError, match="the limit is below 1") as caught:
        await received(config_class, {"limit": 0})
    assert caught.value.code == "TOO_LOW"


async def test_boot_names_the_row_and_every_field_that_its_class_refuses(project, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2")
    source = """
        import dataclasses
        from tackroom.runtime import plugin

        @dataclasses.dataclass
        class Config:
            token: int

        @plugin
        async def apply(config: Config, scope):
            pass
    """
    properties = {"token": {"type": "string"}, "debug": {"type": "boolean", "default": False}}
    project.plugin("tickets", source, config={"type": "object", "properties": properties})
    project.patch("- {id: tickets, merge: {token: !env TOKEN}}")

    with pytest.raises(TackroomError) as caught:
        async with project.boot():
            pass

    assert str(caught.value) == (
        "row 'tickets' (acme/tickets, introduced by bundle:acme) failed to load: "
        "config.token must be a whole number, and config.debug is not a field of Config; "
        "make the plugin's annotations and its schema in bundle.yml agree"
    )


def test_outside_a_config_null_fits_only_an_optional_field():
    with pytest.raises(ExceptionGroup) as caught:
        strict_converter().structure({"url": None, "root": None}, cases.Server)

    assert [str(misfit) for misfit in misfits(caught.value)] == ["url must be a string"]
