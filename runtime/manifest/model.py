"""The manifest: a lock, parsed."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ..credentials import names_credential
from ..errors import TackroomError
from ..values import FieldPath, JsonObject, canonical, parse_path, sha256
from .content import Content
from .references import find_simple_references

FORMAT = 2  # Of the locks that this release writes. It reads every earlier one.
API = 1
HOST = "@host"  # Stands in a binding where the host, not a row, offers the service.


class Row(NamedTuple):
    """One row, as it was locked. Its config still holds references.

    `access` is what it touches outside the sandbox: by its plugin's own declaration, or through
    a provider that it is bound to.
    """

    id: str
    plugin: str | None = None
    parent: str | None = None
    config: JsonObject = {}
    bindings: Mapping[str, Sequence[str]] = {}
    reference_schemas: Mapping[str, JsonObject] = {}
    layer: str = "host"
    declaration: JsonObject = {}
    access: Sequence[str] = ()

    def declares_credential(self, path: FieldPath) -> bool:
        """Say whether a field of the config is, or lies in, one of its plugin's `credentials`."""
        keys = map(parse_path, self.declaration.get("credentials", ()))
        # One reference may stand for a whole mapping, of which a declared key is a part.
        return any(path[: len(key)] == key[: len(path)] for key in keys)


class Manifest:
    """A compiled profile. `document` is the JSON of its lock."""

    def __init__(self, document: JsonObject) -> None:
        self.document = document
        self.digest: str = document["digest"]
        self.name: str = document["name"]

    @classmethod
    def seal(cls, body: JsonObject) -> "Manifest":
        return cls({**body, "digest": sha256(canonical(body))})

    @classmethod
    def parse(cls, text: str | bytes, name: str = "the lock") -> "Manifest":
        """Read a lock, and refuse one that was edited or that a newer release wrote."""
        again = "restore it from version control, or run `tackroom lock` to write it again"
        try:
            body = json.loads(text)
            digest, version = body.pop("digest"), body["format"]
            sealed = cls.seal(body)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            marker = "<<<<<<<" if isinstance(text, str) else b"<<<<<<<"
            conflict = marker in text  # type: ignore[operator]
            why = "holds merge-conflict markers" if conflict else "is not a tackroom lock"
            raise TackroomError("INVALID_LOCK", f"{name} {why}", again) from None
        if version not in range(1, FORMAT + 1):
            message = f"{name} has format {version!r}, and this release reads up to {FORMAT}"
            raise TackroomError("UNSUPPORTED_FORMAT", message, "upgrade tackroom")
        if sealed.digest != digest:
            message = f"{name} was edited by hand: it does not match its digest"
            raise TackroomError("INVALID_LOCK", message, again)
        return sealed

    @cached_property
    def rows(self) -> Mapping[str, Row]:
        """The enabled rows and groups by id, in boot order."""
        rows = {row["id"]: row for row in self.document["rows"]}
        return {name: self._row(rows[name], rows) for name in self.document["boot_order"]}

    @cached_property
    def bundles(self) -> Mapping[str, JsonObject]:
        return {bundle["name"]: bundle for bundle in self.document["bundles"]}

    @cached_property
    def credential_variables(self) -> frozenset[str]:
        """The environment variables that rows read credentials from."""
        return frozenset(
            reference["$env"]
            for row in self.rows.values()
            for path, reference in find_simple_references(row.config)
            if "$env" in reference
            and (row.declares_credential(path) or any(map(names_credential, path)))
        )

    def _row(self, row: JsonObject, rows: Mapping[str, JsonObject]) -> Row:
        plugins = self.document["plugins"]
        providers = [rows[name] for by in row["bindings"].values() for name in by if name in rows]
        declared = (plugins.get(r["plugin"], {}).get("access", ()) for r in (row, *providers))
        return Row(
            id=row["id"],
            plugin=row["plugin"],
            parent=row["parent"],
            config=row["config"],
            bindings=row["bindings"],
            reference_schemas=row.get("reference_schemas", {}),
            layer=row["provenance"]["introduced_by"]["layer"],
            declaration=plugins.get(row["plugin"], {}),
            access=tuple({kind: None for kinds in declared for kind in kinds}),
        )


Commands = Mapping[str, Sequence[str]]  # By name, and under "" the package's own.


class _Distribution(NamedTuple):
    manifest: Manifest
    contents: Mapping[str, Content]
    secrets: Mapping[tuple[str, str], Any] = {}


class Distribution(_Distribution):
    """All that boot needs: a manifest, and the content that its digests name.

    `secrets` holds, by row and field, the literal credentials of a profile that was compiled
    but not locked. The manifest has only a mask in their place, so it is safe to keep.

    The rest is no part of the tuple, which programs unpack as three values:

    - `profile_paths` are the files and folders that it was read from, or would be if they existed.
    - `outside_policy` holds the machine's rules, as a lock would if they could enter one.
    - `programs` installs a package that a config names, and gives its commands.
    - If it `is_locked`, only the tools that the manifest records are offered.
    - If it `has_packages`, it runs on the Python packages that were resolved for these very rows.
    - `witness` is told of each tool that a row registers, with its definition.
    - `variables` stand over those of the process, for this distribution alone.
    """

    profile_paths: Sequence[Path] = ()
    outside_policy: Mapping[str, Any] = {}
    programs: Callable[[str], Commands] | None = None
    is_locked: bool = False
    has_packages: bool = False
    witness: Callable[[Row, str, JsonObject], None] | None = None
    variables: Mapping[str, str] = {}

    @property
    def environment(self) -> Mapping[str, str]:
        return {**os.environ, **self.variables} if self.variables else os.environ

    def situated(self, **changes: Any) -> "Distribution":
        """A copy with some of those changed."""
        copy = Distribution(*self)
        vars(copy).update(vars(self), **changes)
        return copy
