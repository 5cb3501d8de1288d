"""Reads scenarios: a task, the workspace that it starts in, and what counts as success."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from tackroom.runtime import JsonObject, TackroomError
from tackroom.runtime.values import FieldPath, canonical, sha256

from ..model.diagnostics import Diagnostic, DiagnosticError, suggest
from ..model.origins import Origin
from ..model.values import MISSING, Map, follow
from ..reading.shapes import read_checked
from ..reading.text import nearby, read_source
from ..sources.places import names_in, yaml_name

_FILE_KEYS = ("files", "hidden_files")


class File(NamedTuple):
    data: bytes
    is_program: bool = False


class Expectations(NamedTuple):
    calls: Sequence[str] = ()
    never_calls: Sequence[str] = ()
    answer_matches: str | None = None
    files: Mapping[str, str] = {}
    command: str | None = None
    command_seconds: float = 120


class Scenario(NamedTuple):
    """One file of `tests/`, with the folders that it names already read."""

    name: str
    task: str
    replies: Sequence[JsonObject] | None = None
    files: Mapping[str, File] = {}
    hidden_files: Mapping[str, File] = {}
    env: Mapping[str, str] = {}
    approve: bool | None = None
    errors: Sequence[str] = ()
    stubs: JsonObject = {}
    expect: Expectations = Expectations()

    @property
    def has_expectations(self) -> bool:
        return self.expect != Expectations()

    @property
    def digest(self) -> str:
        """It covers all that bears on a trial with a real model."""
        fields = self._asdict()
        fields.update(replies=None, expect=self.expect._asdict())
        for key in _FILE_KEYS:
            fields[key] = {name: sha256(file.data) for name, file in fields[key].items()}
        return sha256(canonical(fields))


GREETING = Scenario("greeting", "Say hello.", replies=[{"text": "Hello."}])


def read_scenarios(profile: Path) -> dict[str, Scenario]:
    """Each `tests/NAME.yml` by name. A profile with none gets a bare greeting."""
    names = set(names_in(profile / "tests"))
    stems = sorted({Path(name).stem for name in names if name.endswith((".yml", ".yaml"))})
    files = filter(None, (yaml_name(stem, names, "tests") for stem in stems))
    scenarios = [_read(profile / "tests" / name) for name in files] or [GREETING]
    return {scenario.name: scenario for scenario in scenarios}


def choose(scenarios: Mapping[str, Scenario], names: Sequence[str]) -> list[Scenario]:
    """The scenarios with these names, or all."""
    for name in names:
        if name not in scenarios:
            message = f"there is no tests/{name}.yml"
            raise TackroomError("UNKNOWN_SCENARIO", message, suggest(name, scenarios))
    return [scenarios[name] for name in dict.fromkeys(names or scenarios)]


def _read(path: Path) -> Scenario:
    source = read_source(path, "scenario", f"tests/{path.name}")
    written = read_checked(source, "scenario")
    if found := list(_mistakes(written, Origin(source, 1, 1))):
        raise DiagnosticError(*found)
    fields = json.loads(json.dumps(written))  # Unlike `plain`, it keeps a made-up credential.
    for key in _FILE_KEYS:
        given = fields.get(key, {})
        if isinstance(given, str):
            fields[key] = _read_folder(path, given, written.at[key].of_value())
        else:
            fields[key] = {name: File(text.encode()) for name, text in given.items()}
    fields["expect"] = Expectations(**fields.get("expect", {}))
    return Scenario(path.stem, **fields)


def _mistakes(written: Map, start: Origin) -> Iterator[Diagnostic]:
    """What the schema cannot see."""

    def mistake(path: FieldPath, message: str, hint: str) -> Diagnostic:
        return Diagnostic("INVALID_VALUE", message, follow(written, path, start)[1], hint)

    for path in (("files",), ("hidden_files",), ("expect", "files")):
        files = follow(written, path, start)[0]
        for name in files if isinstance(files, Map) else ():
            if not _is_inside(name):
                message = f"the scenario's file {name!r} lies outside the workspace"
                hint = "give it a relative path without `..`"
                yield Diagnostic("UNSAFE_PATH", message, files.at[name], hint)
    expect = written.get("expect", {})
    patterns: list[FieldPath] = [("expect", "files", name) for name in expect.get("files", ())]
    for place in (("expect", "answer_matches"), *patterns):
        pattern = follow(written, place, start)[0]
        try:
            re.compile("" if pattern is MISSING else pattern)
        except (re.error, OverflowError) as error:
            hint = "put a backslash before a character that is meant as it is"
            yield mistake(place, f"this is not a regular expression: {error}", hint)
    for index, name in enumerate(expect.get("never_calls", ())):
        if name in expect.get("calls", ()):
            message = f"{name} is in both `calls` and `never_calls`, so nothing can pass"
            yield mistake(("expect", "never_calls", index), message, "take it out of one")
    for place in (("hidden_files",), ("expect", "command_seconds")):
        if follow(written, place, start)[0] is not MISSING and "command" not in expect:
            hint = f"add `expect.command`, or remove `{place[-1]}`"
            yield mistake(place, f"`{place[-1]}` has no effect without a command", hint)


def _is_inside(name: str) -> bool:
    path = PureWindowsPath(os.path.normpath(name))  # It knows both separators, and drives.
    return bool(path.parts) and not path.anchor and ".." not in path.parts and "\0" not in name


def _read_folder(scenario: Path, name: str, origin: Origin) -> dict[str, File]:
    def refusal(code: str, message: str, hint: str) -> DiagnosticError:
        return DiagnosticError(Diagnostic(code, message, origin, hint))

    folder = Path(os.path.realpath(scenario.parent / name))
    if not folder.is_dir():
        hint = "the path is relative to this file; or give each file's text by its name"
        raise refusal("MISSING_FILE", f"{nearby(folder)} is not a folder", hint)
    if scenario.resolve().is_relative_to(folder):
        message = f"{nearby(folder)} holds this scenario, which the agent must not be given"
        raise refusal("UNSAFE_PATH", message, "give the files a folder of their own")
    files = {}
    for path in sorted(folder.rglob("*")):
        relative = path.relative_to(folder)
        if path.is_symlink() and not (path.is_file() and path.resolve().is_relative_to(folder)):
            message = f"{nearby(path)} is a link, but not to a file in that folder"
            raise refusal("UNSAFE_PATH", message, "replace the link with a copy, or remove it")
        if path.is_file() and "__pycache__" not in relative.parts:
            files[relative.as_posix()] = File(path.read_bytes(), os.access(path, os.X_OK))
    return files
