"""Which files cannot run: prose, and a bundle's docs and tests. In doubt, a file is code."""

import ast
import re
import warnings
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

Files = Mapping[str, bytes]

_PROSE = (".md", ".markdown", ".txt", ".rst", ".adoc")
_PROGRAMS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".bash", ".rb", ".ps1", ".bat", ".cmd")
_BUILD_INPUT = re.compile(r"(?i).*(requirements|constraints|cmakelists).*\.txt")
_DOCS_AND_TESTS = re.compile(
    r"(?i)(docs?|tests?)/.*"
    r"|(readme|changelog|changes|contributing|licen[cs]e|notice|authors)(\.(md|txt|rst|adoc))?"
)
_COMPILED = ("bundle.yml", "bundle.yaml", "patch.yml", "patch.yaml")  # The lock has their uses.
_LOADING_MODULES = {"import_module", "spec_from_file_location", "machinery", "pkgutil", "runpy"}
_LOADING_BUILTINS = {"__import__", "exec", "eval"}


class _Mentions(NamedTuple):
    """How a file could reach others: by a path in `text`, an import, or code made as it runs."""

    text: str
    imports: frozenset[str] = frozenset()
    loads_any: bool = False

    def names(self, top: str) -> bool:
        """Whether it names a file or a folder at the top of its bundle."""
        name = re.escape(top)
        as_step = rf"""["'`./\\]{name}["'`./\\]|(?<![\w-]){name}([/\\]|\.\w)"""
        as_file = rf"(?<![\w-]){name}\b" if "." in top else rf"[/\\]{name}(?![\w-])"
        return top in self.imports or bool(re.search(f"{as_step}|{as_file}", self.text, re.I))


class _Reach(NamedTuple):
    """`unused` are the docs and tests that nothing leads to, by the first step of their paths."""

    unused: set[str]
    loads_any: bool


class FileKinds:
    """Judges the files of a bundle, or the `!path` files. What any version does counts for all.

    `entries` are those of the bundle's plugins.
    """

    def __init__(self, versions: Iterable[Files], entries: Iterable[str] = ()) -> None:
        self._files = {item for files in versions for item in files.items()}
        self._entered = {re.split("[.:]", entry)[0] for entry in entries}
        self._scripts = {name for name, data in self._files if data.startswith(b"#!")}

    def is_doc_or_test(self, name: str) -> bool:
        """Whether it lies among those, and nothing else in the bundle leads there."""
        return _is_among_docs(name) and _top(name) in self._reach.unused

    def is_prose(self, name: str) -> bool:
        is_text = name.lower().endswith(_PROSE)
        return is_text and not self.is_program(name) and not self._reach.loads_any

    def is_program(self, name: str) -> bool:
        """Whether it is one by its looks, or says what one installs."""
        is_build_input = bool(_BUILD_INPUT.fullmatch(PurePosixPath(name).name))
        return name in self._scripts or name.lower().endswith(_PROGRAMS) or is_build_input

    @cached_property
    def _reach(self) -> _Reach:
        """A folder that is named is in use, and so is all that its own files name."""
        waiting = {(name, data) for name, data in self._files if name not in _COMPILED}
        unused = {_top(name) for name, _ in waiting if _is_among_docs(name)} - self._entered
        while used := {(name, data) for name, data in waiting if _top(name) not in unused}:
            waiting -= used
            for name, data in used:
                mentions = _mentions(name, data)
                if mentions.loads_any:
                    return _Reach(set(), loads_any=True)
                unused = {top for top in unused if not mentions.names(top)}
        return _Reach(unused, loads_any=False)


def _is_among_docs(name: str) -> bool:
    return bool(_DOCS_AND_TESTS.fullmatch(name))


def _top(name: str) -> str:
    return name.partition("/")[0]


def _mentions(name: str, data: bytes) -> _Mentions:
    found = _of_python(data) if name.endswith(".py") else _Mentions(data.decode(errors="replace"))
    return found._replace(text=re.sub(r"https?://[^\s\"']+", "", found.text))


def _of_python(data: bytes) -> _Mentions:
    """Comments and docstrings lead nowhere. A module that this Python cannot read may do all."""
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(data)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return _Mentions("", loads_any=True)
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    strings, imports, attributes, variables = [], set(), set(), set()
    for node in nodes:
        match node:
            case ast.Constant(value=str() | bytes() as value) if node not in docstrings:
                strings.append(repr(value))
            case ast.alias(name=dotted) | ast.ImportFrom(module=str() as dotted):
                imports.update(dotted.split("."))
            case ast.Attribute(attr=attribute):
                attributes.add(attribute)
            case ast.Name(id=variable):
                variables.add(variable)
    loaders = (imports | attributes) & _LOADING_MODULES | variables & _LOADING_BUILTINS
    return _Mentions("\n".join(strings), frozenset(imports), bool(loaders))
