"""The lock as typed values. `locking/document.py` converts them from and to its JSON."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from tackroom.runtime.manifest.content import Content
from tackroom.runtime.manifest.model import Manifest
from tackroom.runtime.values import JsonObject

from .sources import Source
from .stages import Stage, stage_of
from .values import MISSING


class LockedBundle(NamedTuple):
    name: str
    version: str
    source: Source
    digest: str


class LockedFiles(NamedTuple):
    """The files that `!path` values name outside bundles."""

    digest: str
    paths: tuple[str, ...]

    @property
    def name(self) -> str:
        return "the profile's files"


Part = LockedBundle | LockedFiles  # Content that a lock names by its digest.


class LockedLayer(NamedTuple):
    """Home and CLI layers have their `entries`, since no file of the profile holds those."""

    name: str
    file: str
    entries: list[Any] | None = None


class LockedPlugin(NamedTuple):
    """What `bundle.yml` declares of a plugin, as far as boot and an audit need it.

    `widens` and `narrows` give each config key with the `default` and `enum` of its schema.
    `commands` and `leaves_open` are None where the plugin does not say.
    """

    entry: str = ""
    provides: Mapping[str, JsonObject] = {}
    requires: Mapping[str, JsonObject] = {}
    tools: tuple[str, ...] = ()
    dependencies: tuple[str, ...] = ()
    access: tuple[str, ...] = ()
    guard: bool = False
    widens: Mapping[str, JsonObject] = {}
    narrows: Mapping[str, JsonObject] = {}
    tool_names: tuple[str, ...] = ()
    credentials: tuple[str, ...] = ()
    commands: bool | None = None
    leaves_open: tuple[Any, ...] | None = None


class Author(NamedTuple):
    """An origin without its line, so that a new comment in a patch changes no lock."""

    layer: str
    file: str


class LockedEdit(NamedTuple):
    """`field` is None for an edit of the whole row. `value` is `MISSING` for a deletion."""

    layer: str
    file: str
    op: str
    field: str | None = None
    value: Any = MISSING


class Provenance(NamedTuple):
    introduced_by: Author
    edits: tuple[LockedEdit, ...]
    fields: Mapping[str, Author] = {}


class LockedRow(NamedTuple):
    """`reference_schemas` says what each reference in `config` must fit at boot."""

    id: str
    parent: str | None
    plugin: str | None
    disabled: bool
    config: Any
    bindings: Mapping[str, list[str]]
    provenance: Provenance
    reference_schemas: Mapping[str, JsonObject] = {}


class Assertion(NamedTuple):
    """One line of a policy's `equals`."""

    field: str
    value: Any


class LockedPolicy(NamedTuple):
    """Every rule in force. `files` are the `--policy` files that some came from."""

    allow: tuple[Mapping[str, list[str]], ...]
    require: tuple[str, ...]
    seal: tuple[str, ...]
    equals: tuple[Assertion, ...]
    files: tuple[str, ...]


class LockBody(NamedTuple):
    """All that a lock's digest covers. `extras` are the keys that a dialect adds."""

    api: int
    name: str
    version: str
    bundles: tuple[LockedBundle, ...]
    files: LockedFiles
    layers: tuple[LockedLayer, ...]
    plugins: Mapping[str, LockedPlugin]
    rows: tuple[LockedRow, ...]
    removed: tuple[LockedRow, ...]
    boot_order: tuple[str, ...]
    policy: LockedPolicy
    extras: JsonObject = {}


class Lock:
    """A lock's values. `manifest` is the same lock as its JSON, exactly as it was digested."""

    def __init__(self, body: LockBody, manifest: Manifest) -> None:
        self.manifest, self.digest = manifest, manifest.digest
        self.format: int = manifest.document["format"]
        self.api, self.name, self.version = body.api, body.name, body.version
        self.bundles = {bundle.name: bundle for bundle in body.bundles}
        self.files, self.layers, self.plugins = body.files, body.layers, body.plugins
        self.rows, self.removed, self.boot_order = body.rows, body.removed, body.boot_order
        self.policy, self.extras = body.policy, body.extras

    @property
    def parts(self) -> list[Part]:
        """The content that is kept with this lock, in generations and archives."""
        bundles = [bundle for bundle in self.bundles.values() if bundle.source.is_kept]
        return [*bundles, self.files] if self.files.paths else [*bundles]

    @property
    def shipped_layers(self) -> set[str]:
        """The layers of the bundles that come with tackroom."""
        return {f"bundle:{name}" for name, each in self.bundles.items() if each.source.is_shipped}

    def layers_at(self, stage: Stage) -> list[LockedLayer]:
        return [layer for layer in self.layers if stage_of(layer.name) is stage]

    def plugin(self, name: str | None) -> LockedPlugin:
        """A plugin's declaration. That of a group, or of an unknown plugin, is empty."""
        return self.plugins.get(name or "", LockedPlugin())


class Snapshot(NamedTuple):
    """One state of a profile: its lock, its own files byte for byte, and content by digest."""

    lock: Lock
    lock_bytes: bytes
    sources: Mapping[str, bytes]
    contents: Mapping[str, Content]
