"""Every public name, with its members and parameters."""

import ast
import importlib
import inspect
import pkgutil
import re
import textwrap
import typing

import attrs

from tackroom import compiler, runtime
from tackroom.compiler import compile_profile, diff
from tackroom.runtime import Broadcast, Parallel, Serial, Waterfall

PUBLIC = re.compile(
    r"tackroom\.compiler(\.(cli|sdk|testing))?|tackroom\.runtime(\.session|\.(kit|seams)\.\w+)?"
)
PROTOCOL_METHODS = {"__aenter__", "__aexit__", "__call__", "__enter__", "__exit__", "__iter__"}


def public_modules():
    for package in (compiler, runtime):
        yield package
        for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if PUBLIC.fullmatch(found.name):
                yield importlib.import_module(found.name)


def facts():
    for module in public_modules():
        for name in getattr(module, "__all__", ()):
            yield module.__name__, f"exports {name}"
            yield from of_value(f"{module.__name__}.{name}", getattr(module, name))
    for subject, value in returned_values():
        yield from of_members(subject, type(value))
    yield from of_origin()


def returned_values():
    """Values that public functions give, though no module exports their class."""
    before = compile_profile("headless")
    after = compile_profile("headless", sets=["model.config.model=other"])
    yield "a row of a manifest", before.manifest.rows["model"]
    yield "a difference", diff(before.manifest, after.manifest)[0]


def of_origin():
    """Only what says where a diagnostic points. The rest of an origin serves the passes."""
    [diagnostic] = compile_profile("headless", sets=["modle.disabled=true"]).diagnostics
    for name in ("layer", "line", "column", "place", "to_json"):
        if hasattr(diagnostic.origin, name):
            yield "the origin of a diagnostic", f"has {name}"


def of_value(subject, value):
    if isinstance(value, Broadcast | Parallel | Serial | Waterfall):
        yield subject, f"is the {type(value).__name__} hook {value.name}"
    elif typing.get_origin(value) is typing.Literal:
        for choice in typing.get_args(value):
            yield subject, f"may be {choice!r}"
    elif typing.get_origin(value):
        for member in filter(typing.is_typeddict, typing.get_args(value)):
            yield from of_value(subject, member)
    elif typing.is_typeddict(value):
        for key in value.__annotations__:
            yield subject, f"has the key {key}"
    elif inspect.isclass(value):
        yield from of_class(subject, value)
    elif callable(value):
        yield from of_function(subject, value)


def of_class(subject, cls):
    if issubclass(cls, tuple):
        yield subject, f"unpacks as {', '.join(cls._fields)}"
    if issubclass(cls, Exception):
        yield subject, "is an exception"
    if typing.Protocol not in cls.__bases__:
        yield from of_function(subject, cls)
    yield from of_members(subject, cls)


def of_members(subject, cls):
    for name in member_names(cls):
        if name.startswith("_") and name not in PROTOCOL_METHODS:
            continue
        yield subject, f"has {name}"
        member = getattr(cls, name, None)
        if inspect.isfunction(member) or inspect.ismethod(member):
            yield from of_function(f"{subject}.{name}", member)


def member_names(cls):
    for base in cls.__mro__:
        if base.__module__.startswith("tackroom."):
            yield from vars(base)
            yield from inspect.get_annotations(base)
            if inspect.isfunction(vars(base).get("__init__")) and not attrs.has(base):
                yield from assigned_in(base.__init__)


def assigned_in(function):
    """The attributes that a constructor sets on `self`. A generated one has no source."""
    if function.__code__.co_filename.startswith("<") or function.__module__ == "typing":
        return
    for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(function)))):
        match node:
            case ast.Attribute(value=ast.Name(id="self"), ctx=ast.Store()):
                yield node.attr


def of_function(subject, function):
    if not inspect.isclass(function):
        original = inspect.unwrap(function)
        is_async = inspect.iscoroutinefunction(original) or inspect.isasyncgenfunction(original)
        yield subject, "is async" if is_async else "is not async"
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for position, parameter in enumerate(parameters):
        name, kind = parameter.name, parameter.kind
        if kind is parameter.VAR_POSITIONAL:
            yield subject, "takes any further arguments"
        elif kind is parameter.VAR_KEYWORD:
            yield subject, "takes any further keywords"
        else:
            if kind is parameter.POSITIONAL_ONLY:
                name = "an argument"
            else:
                yield subject, f"takes {name} by keyword"
            if kind is not parameter.KEYWORD_ONLY:
                yield subject, f"takes {name} at position {position}"
            if parameter.default is parameter.empty:
                yield subject, f"requires {name}"
