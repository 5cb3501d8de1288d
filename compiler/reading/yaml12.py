"""YAML by the 1.2 core schema, with the position of every value and limits on its size.

libyaml parses. The tree is built here from its events, because PyYAML's own constructor types
scalars by YAML 1.1, accepts duplicate keys and forgets positions.
"""

import contextlib
import re
from collections.abc import Callable
from typing import Any, NoReturn

import yaml

from tackroom.runtime.credentials import is_credential, is_password, looks_random, names_credential
from tackroom.runtime.validation import Deferred

from ..model.diagnostics import Diagnostic, DiagnosticError, Related, suggest
from ..model.origins import Origin, SourceFile
from ..model.values import KINDS, Map, Secret, Seq, find_secrets, kind_of
from .credentials import is_stray_credential, mask
from .respelling import disguise_breaks, respell, undisguise
from .scalars import core_scalar
from .syntax_hints import explain_syntax

MAX_DEPTH = 100
MAX_VALUES = 1_000_000
MAX_TEXT = 64 * 2**20  # Of scalars and their field paths, after aliases expand.
CORE = "tag:yaml.org,2002:"

_TAG_TYPES = {"null": type(None), "bool": bool, "int": int, "float": int | float}
_REFERENCE_TAGS = ("!env", "!home", "!cwd", "!path", "!file", "!join")
_KEY_TAGS = ("!", "!plain", CORE + "str")
_RESERVED = frozenset(KINDS)
_MAX_RESPELLINGS = 500
_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class Reader:
    """Reads one document. Faults that leave the rest readable gather in `diagnostics`.

    With `check_keys`, a key that lacks the space before its value, or is a credential, is a fault.
    """

    def __init__(
        self, source: SourceFile, *, references: bool = False, check_keys: bool = False
    ) -> None:
        self.source = source
        self._references, self._check_keys = references, check_keys
        self._reset()

    def _reset(self) -> None:
        self.diagnostics: list[Diagnostic] = []
        self.secrets: list[Origin] = []
        self.paths: list[tuple[Deferred, Origin]] = []
        self._anchors: dict[str, tuple[Any, int, int, int]] = {}
        self._values = self._text = self._deepest = 0
        self._is_among_secrets = False  # Inside a list or mapping under a key such as `token`.

    def read(self, text: str | None = None) -> Any:
        """The document, or None if there is none. Raises `DiagnosticError` if it is unreadable.

        `text` is read in place of the source's own.
        """
        text = disguise_breaks(self.source.text if text is None else text)
        # Each respelling starts the parse again, so a large file gets fewer.
        tries_left = min(_MAX_RESPELLINGS, MAX_TEXT // 4 // (len(text) + 1))
        while True:
            try:
                return self._document(self._events(text))
            except yaml.YAMLError as error:
                respelled = self._respelled(text, error) if tries_left else None
                if respelled is None:
                    raise DiagnosticError(self._explain(error)) from None
            text, tries_left = respelled, tries_left - 1
            self._reset()

    def _respelled(self, text: str, error: Any) -> str | None:
        """The text with the line that libyaml stopped at respelled; None if the fault is real."""
        mark, lines = getattr(error, "problem_mark", None), text.split("\n")
        if not mark or mark.line >= len(lines):
            return None
        line = self._respell(lines[mark.line], error)
        if line is None:
            return None
        lines[mark.line] = line
        return "\n".join(lines)

    def _events(self, text: str) -> Callable[[], Any]:
        return _Loader(text).get_event

    def _respell(self, line: str, error: Any) -> str | None:
        return respell(line, error)

    def _explain(self, error: Any) -> Diagnostic:
        return explain_syntax(error, self.source)

    def _document(self, events: Callable[[], Any]) -> Any:
        self._next, documents = events, []
        events()
        while type(start := events()) is yaml.DocumentStartEvent:
            value = self._node(events(), 1, 0, None)
            events()
            if self._counts_as_document(value):
                documents.append(value)
            if len(documents) > 1:
                hint = "delete the `---` line, so that the entries form one list"
                self._fail("the file holds a second YAML document", start, hint)
        return documents[0] if documents else None

    def _counts_as_document(self, value: object) -> bool:
        return value is not None

    def _node(self, event: Any, depth: int, prefix: int, key: str | None) -> Any:
        """Build the value that starts with `event`. `prefix` is the length of its field path."""
        kind = type(event)
        if kind is yaml.AliasEvent:
            return self._alias(event, depth, prefix, key)
        if anchor := event.anchor:
            before = self._values, self._text, self._deepest
            self._deepest = depth
            self._anchors.pop(anchor, None)
        self._values += 1
        self._text += prefix
        if kind is yaml.ScalarEvent:
            self._text += len(event.value)
            value = self._scalar(event, key)
        else:
            self._deepest = max(depth, self._deepest)
            self._check_limits(event)
            build = self._mapping if kind is yaml.MappingStartEvent else self._sequence
            outer = self._is_among_secrets
            if key and not event.tag and names_credential(key.removesuffix("s")):
                self._is_among_secrets = True
            value = build(event, depth, prefix)
            self._is_among_secrets = outer
            if event.tag:
                value = self._tagged_collection(value, event, key)
        if anchor:
            count = self._values - before[0]
            text = self._text - before[1] - count * prefix
            self._anchors[anchor] = value, count, text, self._deepest - depth
            self._deepest = max(self._deepest, before[2])
        return value

    def _alias(self, event: Any, depth: int, prefix: int, key: str | None) -> Any:
        if event.anchor not in self._anchors:
            hint = f"define &{event.anchor} earlier in this file, or quote text that starts with *"
            if self._hides(event.anchor, key):
                hint = "a credential that starts with * needs quotes; better, write `!env NAME`"
            self._fail("this alias names no finished anchor", event, hint)
        value, count, text, height = self._anchors[event.anchor]
        self._values += count
        self._text += text + count * prefix
        self._deepest = max(self._deepest, depth + height)
        self._check_limits(event)
        return self._screen(value, event, key) if type(value) is str else value

    def _check_limits(self, event: Any) -> None:
        if self._deepest > MAX_DEPTH:
            self._fail(f"values are nested more than {MAX_DEPTH} deep", event, "flatten them")
        if self._values > MAX_VALUES or self._text > MAX_TEXT:
            what = f"{MAX_VALUES:,} values" if self._values > MAX_VALUES else "64 MiB"
            message = f"the file holds more than {what} once its aliases are expanded"
            self._fail(message, event, "use fewer aliases, or move the data to a `!path` file")

    def _sequence(self, start: Any, depth: int, prefix: int) -> Any:
        items = Seq()
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            items.at.append(self._origin(event))
            # On a command line, a flag such as `--api-key` names the item after it.
            flag = items[-1] if items and type(items[-1]) is str and items[-1][:2] == "--" else None
            items.append(self._node(event, depth + 1, prefix + 4, flag))
            if self._values > MAX_VALUES:
                break
        self._check_limits(start)
        return items

    def _mapping(self, start: Any, depth: int, prefix: int) -> Any:
        mapping, source, merges = Map(), self.source, None
        while type(head := self._next()) is not yaml.MappingEndEvent:
            key, event, mark = self._key(head, depth), self._next(), head.start_mark
            value = self._node(event, depth + 1, prefix + len(key) + 2, key)
            at = event.start_mark
            spot = (at.line + 1, at.column + 1) if type(event) is yaml.ScalarEvent else None
            origin = Origin(source, mark.line + 1, mark.column + 1, spot)
            if self._check_keys:
                is_bare = start.flow_style and value is None and not getattr(event, "value", "*")
                if is_bare and not head.style and ":" in key:
                    origin = origin._replace(value=None)
                    key, value = self._split_key(key, origin)
                is_secret = is_credential(None, key) or (is_bare and is_stray_credential(key))
                if is_secret and head.tag != "!plain":
                    key = self._secret_key(key, origin)
            if key in mapping:
                first = [Related("first set here", mapping.at[key])]
                self._report(f"the key {key!r} appears twice", origin, "keep one of them", first)
            mapping[key], mapping.at[key] = value, origin
            if key == "<<" and not head.style:
                merges = origin
            if self._values > MAX_VALUES:
                break
        self._check_limits(start)
        return self._finish_mapping(mapping, merges, start)

    def _split_key(self, written: str, origin: Origin) -> tuple[str, Any]:
        """Report `{key:value}`, and read on as if it had its space, so that it is one fault."""
        key, _, text = written.partition(":")
        message = f"a space is missing after `{mask(key)}:`, so this is one key with no value"
        hint = "write `key: value`; if the colon is part of the key, put the key in quotes"
        self._report(message, origin, hint)
        if text.startswith(("!", "*")):
            return key, Deferred({"$secret": "invalid"})
        text = text.strip("\"'")
        if is_credential(key, text):
            self.source.secrets.append(text)
            return key, Secret(text)
        with contextlib.suppress(ValueError):
            return key, core_scalar(text)
        return key, text

    def _secret_key(self, key: str, origin: Origin) -> str:
        """Report a key that is a credential, and give a mask to stand in its place."""
        self.source.secrets.append(key)
        message = "this key is a credential, and every report would show it"
        hint = "write `key: !env NAME`, with the colon; if this is no secret, tag it `!plain`"
        self.diagnostics.append(Diagnostic("LITERAL_CREDENTIAL", message, origin, hint))
        return f"***{origin.line}:{origin.column}"

    def _finish_mapping(self, mapping: Map, merges: Origin | None, start: Any) -> Any:
        if merges:
            merged = mapping.pop("<<")
            for other in merged if isinstance(merged, Seq) else [merged]:
                if not isinstance(other, Map):
                    self._report("`<<` needs a mapping", merges, "write `<<: *anchor`")
                    continue
                for key in other:
                    if key not in mapping:
                        mapping.put(key, other[key], other.at[key])
        if _RESERVED.isdisjoint(mapping):
            return mapping
        kind = next(key for key in mapping if key in _RESERVED)
        if f"!{kind[1:]}" in _REFERENCE_TAGS and len(mapping) == 1:
            return self._reference(kind, mapping[kind], start)
        if mapping.keys() == {"$env", "default"}:
            return self._reference(kind, [mapping[kind], mapping["default"]], start)
        self._report(f"the key {kind!r} is reserved for references", mapping.at[kind], "rename it")
        return Deferred({"$secret": "invalid"})

    def _key(self, event: Any, depth: int) -> str:
        if type(event) is not yaml.ScalarEvent or (event.tag or "!") not in _KEY_TAGS:
            hint = "quote it; a template's {{ braces }} need quotes too"
            self._fail("a key must be plain text", event, hint)
        if event.anchor:
            self._node(event, depth, 0, None)
        return undisguise(event.value)

    def _scalar(self, event: Any, key: str | None) -> Any:
        value: Any = undisguise(event.value)
        try:
            if event.tag:
                return self._tagged_scalar(value, event, key)
            if not event.style:
                value = core_scalar(value)
                value = event.value if type(value) is int and is_password(key) else value
        except ValueError as error:
            self._report(str(error), self._origin(event), "quote it, if it is text")
            return 0
        return self._screen(value, event, key) if type(value) is str else value

    def _tagged_scalar(self, text: str, event: Any, key: str | None) -> Any:
        tag = event.tag
        if tag in _REFERENCE_TAGS:
            return self._reference(f"${tag[1:]}", text, event, key)
        if tag == "!plain":  # Its author vouches that this is no credential.
            self.source.vouched.add(text)
            return text
        if kind := _TAG_TYPES.get(tag.removeprefix(CORE)):
            if not isinstance(value := core_scalar(text), kind):
                raise ValueError(f"this is not a {tag.replace(CORE, '!!')}")
            return value
        if tag not in ("!", CORE + "str"):
            return self._unknown_tag(event, key)
        return self._screen(text, event, key)

    def _tagged_collection(self, value: Any, event: Any, key: str | None) -> Any:
        if event.tag in _REFERENCE_TAGS:
            return self._reference(f"${event.tag[1:]}", value, event, key)
        own = CORE + ("seq" if isinstance(value, Seq) else "map")
        return value if event.tag in ("!", own) else self._unknown_tag(event, key)

    def _hides(self, text: str, key: str | None) -> bool:
        """Mask what was read as a tag or an alias, if it may be an unquoted credential."""
        if hidden := len(text) > 6 and is_credential(key, text):
            self.source.secrets.append(text)
        return hidden

    def _unknown_tag(self, event: Any, key: str | None) -> Deferred:
        tag = event.tag.replace(CORE, "!!")
        tag = "!***" if self._hides(tag, key) else tag
        plainly = (
            "nothing is evaluated; use !env, !file, !join, !home, !cwd or !path for a late value"
        )
        hint = suggest(tag, _REFERENCE_TAGS, plainly)
        self._report(f"the tag {tag} is not known here", self._origin(event), hint)
        return Deferred({"$secret": "invalid"})

    def _reference(self, kind: str, target: Any, event: Any, key: str | None = None) -> Deferred:
        origin, tag, reference = self._origin(event), f"!{kind[1:]}", Deferred({kind: target})
        if kind == "$env" and isinstance(target, list) and len(target) in (1, 2):
            reference = Deferred(zip((kind, "default"), target, strict=False))
            if type(default := reference.get("default")) is str:
                reference["default"] = self._screen(
                    default, event, key if is_credential(key, default) else str(target[0])
                )
        name = reference[kind]
        if not self._references:
            self._report(
                f"{tag} may stand only in a row's config", origin, "write the value itself"
            )
        elif kind == "$env":
            named = isinstance(name, str) and re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)
            # A key that is pasted after `!env` may pass for a name, but not for one in capitals.
            is_drawn = named and self._check_keys and not name.isupper() and looks_random(name)
            under = key if is_drawn else None
            is_secret = named and type(self._screen(name, event, under)) is Secret
            if not named or is_secret or isinstance(reference.get("default"), Deferred):
                hint = "write `!env NAME` or `!env [NAME, literal default]`"
                self._report("!env needs the name of a variable", origin, hint)
                return Deferred({kind: "INVALID"})
        elif kind == "$join":
            return self._joined(target, event, key)
        elif kind == "$file":
            if not isinstance(name, str) or not name or is_credential(None, name):
                self._hides(str(name), None)
                self._report("!file needs a path", origin, "write `!file /run/secrets/NAME`")
                return Deferred({kind: "INVALID"})
        elif not isinstance(name, str) or not name or re.match(r"[/~\\]|\w:", name):
            self._report(f"{tag} needs a relative path", origin, f"write `{tag} sub/folder`")
        elif kind == "$path":
            self.paths.append((reference, origin))
        return reference

    def _joined(self, parts: Any, event: Any, key: str | None) -> Deferred:
        origin, invalid = self._origin(event), Deferred({"$secret": "invalid"})
        if not isinstance(parts, Seq) or not parts:
            self._report("!join needs a list", origin, 'write `!join [Bearer, " ", !env TOKEN]`')
            return invalid
        for part, at in zip(parts, parts.at, strict=True):
            is_random = type(part) is str and part not in self.source.vouched and looks_random(part)
            if any(find_secrets(part)) or (is_random and is_credential(key, part)):
                if is_random:
                    self.source.secrets.append(part)
                self.secrets[:] = [place for place in self.secrets if place != at]
                hint = "write that part as `!env NAME`; if it is no secret, tag it `!plain`"
                message = "a part of this !join is a credential"
                self.diagnostics.append(Diagnostic("LITERAL_CREDENTIAL", message, at, hint))
                return invalid
            if not isinstance(part, str | Deferred) or kind_of(part) == "$join":
                hint = "put a number in quotes, and write the parts of an inner !join in its place"
                self._report("a part of !join is text, or another reference", at, hint)
                return invalid
        return Deferred({"$join": list(parts)})

    def _screen(self, text: str, event: Any, key: str | None) -> str:
        if not (is_credential(key, text) or (self._is_among_secrets and looks_random(text))):
            return text
        self.source.secrets += [text, self._spelling(event)]
        self.secrets.append(self._origin(event))
        return Secret(text)

    def _spelling(self, event: Any) -> str:
        """A scalar as it is written, with its escapes and line breaks, and without its quotes."""
        start, end = event.start_mark, event.end_mark
        lines = self.source.lines[start.line : end.line + 1]
        if not (lines and isinstance(event, yaml.ScalarEvent)):  # A default comes with its list's.
            return ""
        lines[-1] = lines[-1][: end.column]
        lines[0] = "" if event.style in ("|", ">") else lines[0][start.column :]
        return "\n".join(lines).strip("\"'")

    def _origin(self, event: Any) -> Origin:
        return Origin(self.source, event.start_mark.line + 1, event.start_mark.column + 1)

    def _report(self, message: str, origin: Origin, hint: str, related: Any = ()) -> None:
        self.diagnostics.append(Diagnostic("SYNTAX", message, origin, hint, related))

    def _fail(self, message: str, event: Any, hint: str) -> NoReturn:
        raise DiagnosticError(Diagnostic("SYNTAX", message, self._origin(event), hint))
