"""Reads one plugin: its `inject`, its `Config`, and the services that it provides."""

import os
import time
from collections.abc import Iterator

from ..declared import Mention, Reading, Shape
from ..evidence import Evidence
from ..resolution import Missing, is_path
from .modules import Module, Modules
from .offers import Site, Trace, plugin_in
from .scopes import Class, Function
from .syntax import OutOfTimeError, UnreadableError, field, parts
from .values import UNDEFINED, Record, Schema, Text, Value

SECONDS = 20
_MAX_SHAPES = 20_000


def read_plugin(path: str, evidence: Evidence, deadline: float) -> Reading:
    """It never fails: what it cannot read is listed in `unread`."""
    modules = Modules(evidence, min(deadline, time.monotonic() + SECONDS))
    try:
        module = modules.open(path)
        if module is None:
            raise UnreadableError("it is not plain JavaScript, or is larger than 16 MiB")
        return _read(module, modules)
    except UnreadableError as error:
        evidence.is_lasting = not isinstance(error, OutOfTimeError)
        reason = str(error)
    except RecursionError:
        reason = "it is nested too deeply"
    return Reading(unread=[Mention(f"its code, since {reason}", path, 0)], is_open=True)


def _read(module: Module, modules: Modules) -> Reading:
    path, member = module.syntax.path, modules.evaluator.member
    own, lacks = _own_modules(module, modules)
    named = [mention for each in own for mention in _provided_in(each, modules)]
    hints = [mention for mention in named if mention.name]
    plugin = plugin_in(module.exports)
    start = plugin.get("apply") if isinstance(plugin, Record) else plugin
    if start is UNDEFINED and module.is_esm and plugin is module.exports:
        fault = Mention("exports neither `apply` nor a default", path, 0)
        return Reading(hints=hints, faults=[fault], lacks=lacks, is_open=True)
    if not isinstance(start, Class | Function):
        unread = [Mention("what it exports", path, 0)]
        return Reading(hints=hints, unread=unread, lacks=lacks, is_open=True)
    trace = Trace(modules)
    trace.mount(plugin, Site(module.syntax.root, module.scope, certain=True))
    inject, config = member(plugin, "inject"), member(plugin, "Config")
    if isinstance(inject, Text) and inject.value:
        fault = Mention("has a text for its `inject`, and not a list", inject.path, inject.offset)
        return Reading(offers=trace.offers, faults=[fault], lacks=lacks)
    needs, is_whole = _needs(inject)
    unreached = [
        mention._replace(name="the name of a service that it provides")
        for mention in named
        if not mention.name and (mention.path, mention.offset) not in trace.visited
    ]
    gaps = [*trace.gaps, *unreached]
    unread = gaps[:5]
    if not is_whole:
        unread.append(Mention("all of its `inject`", path, 0))
    return Reading(
        needs=needs,
        offers=trace.offers,
        hints=hints,
        unread=unread,
        lacks=lacks,
        is_open=bool(gaps),
        needs_are_keys=isinstance(inject, Record),
        config=None if config is UNDEFINED else _shape(config),
    )


def _needs(inject: Value) -> tuple[list[Mention], bool]:
    """The services in an `inject`, and whether those are all."""
    if isinstance(inject, list):
        texts = [each for each in inject if isinstance(each, Text)]
        return [Mention(*text) for text in texts], len(texts) == len(inject)
    if isinstance(inject, Record):
        needs = [Mention(key, *place) for key, place in inject.places.items()]
        return needs, len(needs) == len(inject.entries) and not inject.has_more
    return [], inject is UNDEFINED or inject is None


def _shape(config: Value) -> Shape:
    """Schemas that share their parts can be far larger than their code."""
    shape = config.shape if isinstance(config, Schema) else Shape()
    waiting = [shape]
    for _ in range(_MAX_SHAPES):
        if not waiting:
            return shape
        each = waiting.pop()
        waiting += [*each.get("keys", {}).values(), *each.get("parts", ())]
    return {}


def _own_modules(entry: Module, modules: Modules) -> tuple[list[Module], list[Mention]]:
    """The files that a plugin imports by path, and the imports that would stop it loading."""
    found, lacks = {entry.syntax.path: entry}, []
    waiting = [(entry, True)]
    while waiting:
        module, is_static = waiting.pop()
        syntax, folder = module.syntax, os.path.dirname(module.syntax.path)
        named = [(name, node, "import", is_static) for name, node in module.imports()]
        for call in syntax.calls("import", "require"):
            condition = "require" if "require" in syntax.text(field(call, "function")) else "import"
            for node in parts(field(call, "arguments"))[:1]:
                if node.type == "string" and is_path(name := syntax.text(node)[1:-1]):
                    named.append((name, node, condition, False))
        for name, node, condition, must_load in named:
            if not is_path(name) and modules.evidence.is_shipped:
                continue
            path = modules.evidence.resolve(name, folder, condition)
            if isinstance(path, Missing) and must_load:
                lacks.append(Mention(name, syntax.path, node.start_byte))
            if not isinstance(path, str) or not is_path(name) or path in found:
                continue
            if other := modules.open(path):
                found[path] = other
                waiting.append((other, must_load))
    return list(found.values()), lacks


def _provided_in(module: Module, modules: Modules) -> Iterator[Mention]:
    """Each `provide(NAME)` and `super(ctx, NAME)` in a file, whether or not anything reaches it.

    A `provide` whose name cannot be read has an empty one.
    """
    for call in module.syntax.calls("provide", "super"):
        index = 1 if field(call, "function").type == "super" else 0
        for node in parts(field(call, "arguments"))[index : index + 1]:
            name = modules.evaluator.evaluate(node, module.scope.inner(call))
            if isinstance(name, Text):
                yield Mention(*name, certain=False)
            elif index == 0:
                yield Mention("", module.syntax.path, call.start_byte)


def read_launcher(path: str, evidence: Evidence, deadline: float) -> Reading:
    """The services that a file of dsh's launcher provides, before any row starts."""
    modules = Modules(evidence, deadline)
    try:
        module = modules.open(path)
        own = _own_modules(module, modules)[0] if module else []
        named = [mention for each in own for mention in _provided_in(each, modules)]
        return Reading(hints=[mention for mention in named if mention.name])
    except (UnreadableError, RecursionError):
        evidence.is_lasting = False
        return Reading(is_open=True)
