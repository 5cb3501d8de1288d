"""A plugin can name, from a public module, every type that a public signature mentions."""

import importlib
import inspect
import pkgutil
import typing

import pytest

from tackroom import runtime
from tackroom.runtime import kit, seams, session

MODULES = [runtime, session] + [
    importlib.import_module(found.name)
    for package in (seams, kit)
    for found in pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
]


def exports(module):
    return [getattr(module, name) for name in module.__all__]


def hints_of(value):
    """The annotations of a function, or of a class and its public members. An alias is its own."""
    if inspect.isfunction(value):
        return list(inspect.get_annotations(value).values())
    if not inspect.isclass(value):
        return [value]
    hints = [hint for name, hint in inspect.get_annotations(value).items() if name[0] != "_"]
    for name, member in inspect.getmembers(value):
        function = getattr(member, "fget", None) or getattr(member, "__func__", member)
        if name[0] != "_" and inspect.isfunction(function):
            hints += hints_of(function)
    return hints


def classes_in(hint):
    for part in hint if isinstance(hint, list) else typing.get_args(hint):
        yield from classes_in(part)
    named = typing.get_origin(hint) or hint
    if inspect.isclass(named) and named.__module__.startswith("tackroom."):
        yield named


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__)
def test_every_type_in_a_public_signature_is_exported(module):
    exported = {value for each in MODULES for value in exports(each) if inspect.isclass(value)}
    mentioned = {found for value in exports(module) for found in classes_in(hints_of(value))}
    assert mentioned - exported == set()


def test_the_two_outcomes_of_the_first_release_are_the_types_that_have_other_names():
    assert seams.approval.Outcome is seams.approval.Verdict
    assert seams.subagents.Outcome is seams.subagents.ChildOutcome
