"""`bundle.yml`: all that the compiler knows of a bundle's plugins."""

import posixpath
import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, NamedTuple

from tackroom.runtime.manifest.content import Content
from tackroom.runtime.manifest.model import API
from tackroom.runtime.validation import Validator
from tackroom.runtime.values import JsonObject, parse_path

from ..model.diagnostics import Diagnostic, DiagnosticError, suggest
from ..model.lock import LockedPlugin
from ..model.origins import Origin, SourceFile
from ..model.source_kinds import Local, Named
from ..model.sources import Remote, Source
from ..model.values import Map, Seq, follow, items_of, plain
from .config_schema import closed, declared, flatten, resolve, schema_at
from .credentials import public_requirement
from .shapes import read_checked
from .sources import check_listed, check_range, listed_source


class Plugin:
    """One entry under `plugins`, which rows name as `bundle/plugin`."""

    def __init__(self, name: str, declared: Map, origin: Origin) -> None:
        self.name, self.declared, self.origin = name, declared, origin
        self.schema: JsonObject = declared.get("config", {"type": "object"})
        self.provides = _settings(declared, "provides")
        self.requires = _settings(declared, "requires")

    @cached_property
    def validator(self) -> Validator:
        return Validator(closed(self.schema))

    @cached_property
    def locked(self) -> LockedPlugin:
        left_open = self.declared.get("leaves_open")
        return LockedPlugin(
            entry=self.declared["entry"],
            provides=plain(self.provides),
            requires=plain(self.requires),
            tools=tuple(self.declared.get("tools", ())),
            dependencies=tuple(map(public_requirement, self.declared.get("dependencies", ()))),
            access=tuple(self.declared.get("access", ())),
            guard=self.declared.get("guard", False),
            widens=self._scales("widens"),
            narrows=self._scales("narrows"),
            tool_names=tuple(self.declared.get("tool_names", ())),
            credentials=tuple(self.declared.get("credentials", ())),
            commands=self.declared.get("commands"),
            leaves_open=None if left_open is None else tuple(plain(left_open)),
            packages=tuple(self.declared.get("packages", ())),
            runs=tuple(self.declared.get("runs", ())),
            reads=tuple(self.declared.get("reads", ())),
            confines_with=self.declared.get("confines_with"),
            model_reads=plain(self.declared.get("model_reads", {})),
        )

    def key_schema(self, key: str) -> Any:
        """The schema of a config key that a declaration names; None if there is no such key."""
        try:
            return schema_at(self.schema, parse_path(key)) or None
        except ValueError:
            return None

    def _scales(self, declaration: str) -> dict[str, JsonObject]:
        scales: dict[str, JsonObject] = {}
        for key in self.declared.get(declaration, ()):
            rules = flatten(self.key_schema(key), self.schema)
            scales[key] = {
                word: plain(rules[word]) for word in ("default", "enum") if word in rules
            }
        return scales


class Need(NamedTuple):
    """One item of `needs`. One without a `source` is shipped, installed, or given by another."""

    name: str
    range: str
    source: Local | Remote | None
    origin: Origin


class Bundle(NamedTuple):
    name: str
    version: str
    source: Source
    content: Content
    plugins: dict[str, Plugin]
    origin: Origin
    needs: tuple[Need, ...] = ()


def _settings(declared: Map, key: str) -> dict[str, JsonObject]:
    return {name: settings or {} for name, settings in declared.get(key, {}).items()}


def read_bundle(text: SourceFile, content: Content, source: Source) -> Bundle:
    """Raises `DiagnosticError` with every fault of the file. Runs none of the bundle's code."""
    document = read_checked(text, "bundle")
    name, listed = document["name"], document.get("plugins") or Map()
    text.layer = f"bundle:{name}"
    plugins = [Plugin(f"{name}/{key}", listed[key], listed.at[key]) for key in listed]
    faults = [fault for plugin in plugins for fault in _check(plugin)]
    faults += [fault for plugin in plugins for fault in _check_read_files(plugin, content)]
    needs = [found for item in items_of(document, "needs") for found in _read_need(*item)]
    faults += [found for found in needs if isinstance(found, Diagnostic)]
    if document.get("api", 1) > API:
        message = f"{name} is written for plugin API {document['api']}, and this release has {API}"
        faults.append(
            Diagnostic("UNSUPPORTED_API", message, document.at["api"], "upgrade tackroom")
        )
    if faults:
        raise DiagnosticError(*faults)
    by_name = {plugin.name: plugin for plugin in plugins}
    sound = tuple(found for found in needs if isinstance(found, Need))
    return Bundle(name, document["version"], source, content, by_name, document.at["name"], sound)


def _read_need(item: str | Map, origin: Origin) -> Iterator[Need | Diagnostic]:
    if isinstance(item, str):
        yield Need(item, "", None, origin)
        return
    where = Map()
    for key in item:
        if key not in ("name", "version"):
            where.put(key, item[key], item.at[key])
    faults = [*check_range(item), *(check_listed(where, origin) if where else ())]
    yield from faults
    if not faults:
        source = listed_source(where) if where else None
        assert not isinstance(source, Named)
        yield Need(item["name"], item.get("version", ""), source, origin)


def check_entries(bundle: Bundle) -> Iterator[Diagnostic]:
    """Warn of each `entry` that names no module of the bundle."""
    files = bundle.content.files
    for plugin in bundle.plugins.values():
        stem = plugin.declared["entry"].partition(":")[0].replace(".", "/")
        if f"{stem}.py" not in files and f"{stem}/__init__.py" not in files:
            modules = [name for name in files if name.endswith(".py")]
            hint = suggest(f"{stem}.py", modules, f"add {stem}.py beside bundle.yml")
            message = f"{plugin.name} names the module {stem}.py, which the bundle lacks"
            origin = plugin.declared.at["entry"].of_value()
            yield Diagnostic("MISSING_MODULE", message, origin, hint, severity="warning")


def _check(plugin: Plugin) -> Iterator[Diagnostic]:
    malformed = Validator(plugin.schema).schema_faults()
    for error in malformed:
        _, origin = follow(plugin.declared, ("config", *error.absolute_path), plugin.origin)
        message = f"the config of {plugin.name} is not JSON Schema: {error.message[:200]}"
        yield Diagnostic("INVALID_VALUE", message, origin, "follow JSON Schema 2020-12")
    yield from _check_refs(plugin.schema, plugin.schema)
    if not malformed:
        yield from _check_named_keys(plugin)
    for settings in plugin.provides.values():
        if not str(settings.get("version", "1")).replace(".", "").isdigit():
            from packaging.version import Version

            yield from _check_text(settings, "version", Version, "1.2.0")
    for settings in plugin.requires.values():
        if "version" in settings:
            from packaging.specifiers import SpecifierSet

            yield from _check_text(settings, "version", SpecifierSet, '">=1,<2"')
    if dependencies := plugin.declared.get("dependencies"):
        from packaging.requirements import Requirement

        for index in range(len(dependencies)):
            yield from _check_text(dependencies, index, Requirement, '"jira>=3"')


def _check_named_keys(plugin: Plugin) -> Iterator[Diagnostic]:
    """A declaration about a key that the config lacks would guard nothing."""
    named: list[tuple[str, str, Origin]] = []
    of_keys = ("widens", "narrows", "tool_names", "credentials", "packages", "runs")
    for kind in (*of_keys, "tools", "leaves_open"):
        for item, origin in items_of(plugin.declared, kind):
            if isinstance(item, Map):
                keys = list(item.values())
            elif kind in ("tools", "leaves_open"):
                keys = re.findall(r"\{(\w+)\}", item)
            else:
                keys = [item]
            named += [(kind, key, origin) for key in keys]
    for key, origin in items_of(plugin.declared.get("model_reads", Map()), "config"):
        named.append(("model_reads", key, origin))
    if key := plugin.declared.get("confines_with"):
        named.append(("confines_with", key, plugin.declared.at["confines_with"]))
    for kind, key, origin in named:
        if plugin.key_schema(key) is None:
            message = f"`{kind}` names {key!r}, which the config of {plugin.name} lacks"
            hint = suggest(
                key, declared(plugin.schema, plugin.schema), "describe it under `config`"
            )
            yield Diagnostic("UNKNOWN_KEY", message, origin, hint)
        elif kind == "narrows" and key in plugin.declared.get("widens", ()):
            message = f"{key!r} cannot both widen and narrow {plugin.name}"
            yield Diagnostic("INVALID_VALUE", message, origin, "keep one of the two")


def is_matched(name: str, pattern: str) -> bool:
    """Whether a pattern of `model_reads` names a file, or a folder that it lies in."""
    pattern = posixpath.normpath(pattern)
    return fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}/*")


def _check_read_files(plugin: Plugin, content: Content) -> Iterator[Diagnostic]:
    for pattern, origin in items_of(plugin.declared.get("model_reads", Map()), "files"):
        if not any(is_matched(name, pattern) for name in content.files):
            message = f"`model_reads` names {pattern!r}, and the bundle has no such file"
            hint = suggest(pattern, content.files, "give a path from bundle.yml; `*` is a wildcard")
            yield Diagnostic("MISSING_FILE", message, origin, hint)


def _check_text(
    holder: Any, key: str | int, parse: Callable[[str], object], example: str
) -> Iterator[Diagnostic]:
    try:
        parse(holder[key])
    except ValueError:
        message = f"{holder[key]!r} cannot be read"
        hint = f"follow PEP 440 and 508, such as {example}"
        yield Diagnostic("INVALID_VALUE", message, holder.at[key].of_value(), hint)


def _check_refs(value: object, root: JsonObject) -> Iterator[Diagnostic]:
    if isinstance(value, Seq):
        for item in value:
            yield from _check_refs(item, root)
    elif isinstance(value, Map):
        for key, item in value.items():
            if key in ("$ref", "$dynamicRef") and isinstance(item, str):
                if resolve(item, root) is None:
                    message = f"the $ref {item} leads outside this schema, and nothing is fetched"
                    hint = "put the target under `$defs`, and write `#/$defs/NAME`"
                    yield Diagnostic("SYNTAX", message, value.at[key].of_value(), hint)
            elif key not in ("default", "const", "enum", "examples") or isinstance(item, Map):
                yield from _check_refs(item, root)
