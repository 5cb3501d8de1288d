"""The lock as typed values. `locking/document.py` converts them from and to its JSON."""

import posixpath
from collections.abc import Mapping
from typing import Any, NamedTuple

from tackroom.runtime.manifest.content import Content
from tackroom.runtime.manifest.model import Manifest
from tackroom.runtime.values import JsonObject

from .packages import Environment
from .sources import Source
from .stages import Stage, stage_of
from .values import MISSING

INHERITED_FILES = "@profile-"  # This and its name start the paths of an ancestor's files.


class Asker(NamedTuple):
    """The layer of a profile that lists a bundle, or of a bundle that needs it, with its range."""

    layer: str
    version: str = ""


class LockedBundle(NamedTuple):
    """`asked_by` is empty if only the profile itself lists it, with no range."""

    name: str
    version: str
    source: Source
    digest: str
    asked_by: tuple[Asker, ...] = ()

    @property
    def askers(self) -> tuple[Asker, ...]:
        return self.asked_by or (Asker("profile"),)


class LockedAncestor(NamedTuple):
    """A profile that this one extends. `extends` names all of its own ancestors.

    Only a fetched one has a `digest`. Of the others, the lock holds just what they mean.
    """

    name: str
    version: str
    source: Source
    extends: tuple[str, ...] = ()
    digest: str = ""

    @property
    def layer(self) -> str:
        return f"profile:{self.name}"

    @property
    def files_folder(self) -> str:
        """What stands before the paths of its `!path` files."""
        return INHERITED_FILES + self.name

    def label(self, file: str) -> str:
        """The name of one of its files, on any machine."""
        return f"{self.source.folder or f'<{self.name}>'}/{file}"


class Fetched(NamedTuple):
    """The content of an ancestor or a policy that was fetched. Boot needs none of it."""

    name: str
    source: Source
    digest: str


class LockedFiles(NamedTuple):
    """The files that `!path` values name outside bundles. Some lie beside the `ancestors`."""

    digest: str
    paths: tuple[str, ...]
    ancestors: tuple[LockedAncestor, ...] = ()

    def locate(self, path: str) -> tuple[LockedAncestor | None, str]:
        """The ancestor that has a file, and its path from there; or None and the path itself."""
        top, _, inner = path.partition("/")
        owner = next((each for each in self.ancestors if each.files_folder == top), None)
        return (owner, inner or ".") if owner else (None, path)

    def working_path(self, path: str) -> str | None:
        """Where a file lies, from the profile. None if that is outside the working copy."""
        owner, inner = self.locate(path)
        if owner:
            return owner.source.folder and posixpath.normpath(f"{owner.source.folder}/{inner}")
        return None if path.startswith("@") else path

    @property
    def name(self) -> str:
        return "the profile's files"


Part = LockedBundle | LockedFiles | Fetched  # Content that a lock names by its digest.


class LockedLayer(NamedTuple):
    """Home and CLI layers have their `entries`, since no file of the profile holds those."""

    name: str
    file: str
    entries: list[Any] | None = None


class LockedPlugin(NamedTuple):
    """What `bundle.yml` declares of a plugin, as far as boot and an audit need it.

    `widens` and `narrows` give each config key with the `default` and `enum` of its schema.
    `commands` and `leaves_open` are None where the plugin does not say.
    `model_reads` lists keys under `config`, and patterns of the bundle's `files`.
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
    packages: tuple[str, ...] = ()
    runs: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()
    confines_with: str | None = None
    model_reads: Mapping[str, list[str]] = {}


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
    """One line of a policy's `equals` or `one_of`."""

    field: str
    value: Any


class StatedRules(NamedTuple):
    """The rules of one file, each as a policy of its own. `layer` is the one that they bind for.

    `given` is the `--policy` file that brought them. A fetched file has a `source` and a `digest`.
    """

    layer: str
    file: str
    rules: tuple[JsonObject, ...]
    given: str | None = None
    source: Source | None = None
    digest: str | None = None


class LockedAcceptance(NamedTuple):
    """One item of `accept`, as the layer `by` wrote it in `file`."""

    code: str
    reason: str
    by: str
    file: str
    layer: str | None = None
    row: str | None = None
    until: str | None = None


class LockedPolicy(NamedTuple):
    """Every rule in force, by kind. `files` are the `--policy` files that some came from.

    `stated` says where each rule stands, unless that is the profile's own `profile.yml`.
    """

    allow: tuple[Mapping[str, list[str]], ...]
    require: tuple[str, ...]
    seal: tuple[str, ...]
    equals: tuple[Assertion, ...]
    files: tuple[str, ...]
    seal_except: tuple[JsonObject, ...] = ()
    one_of: tuple[Assertion, ...] = ()
    deny: tuple[Mapping[str, list[str]], ...] = ()
    never_accept: tuple[str, ...] = ()
    pinned: bool = False
    stated: tuple[StatedRules, ...] = ()
    signers: tuple[JsonObject, ...] = ()


RecordedTools = Mapping[str, Mapping[str, JsonObject]]


class LockBody(NamedTuple):
    """All that a lock's digest covers. `extras` are the keys that a dialect adds.

    `programs` are the packages that rows run, by what their configs say. `tools` are the
    definitions that a probe recorded, by row and name.
    """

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
    ancestors: tuple[LockedAncestor, ...] = ()
    accept: tuple[LockedAcceptance, ...] = ()
    python: Environment | None = None
    programs: Mapping[str, Environment] = {}
    tools: RecordedTools | None = None
    extras: JsonObject = {}


class Lock:
    """A lock's values. `manifest` is the same lock as its JSON, exactly as it was digested."""

    def __init__(self, body: LockBody, manifest: Manifest) -> None:
        self.manifest, self.digest = manifest, manifest.digest
        self.format: int = manifest.document["format"]
        self.is_screened = self.format > 1  # Format 1 had a laxer rule for credentials.
        self.api, self.name, self.version = body.api, body.name, body.version
        self.bundles = {bundle.name: bundle for bundle in body.bundles}
        self.ancestors, self.accept = body.ancestors, body.accept
        self.files = body.files._replace(ancestors=body.ancestors)
        self.layers, self.plugins = body.layers, body.plugins
        self.rows, self.removed, self.boot_order = body.rows, body.removed, body.boot_order
        self.policy, self.extras = body.policy, body.extras
        self.python, self.programs, self.tools = body.python, body.programs, body.tools

    @property
    def parts(self) -> list[Part]:
        """The content that is kept with this lock, in generations and archives."""
        return [*self.boot_parts, *self.fetched]

    @property
    def boot_parts(self) -> list[Part]:
        bundles = [bundle for bundle in self.bundles.values() if bundle.source.is_kept]
        return [*bundles, self.files] if self.files.paths else [*bundles]

    @property
    def sourced(self) -> list[LockedBundle | Fetched]:
        return [*self.bundles.values(), *self.fetched]

    @property
    def fetched(self) -> list[Fetched]:
        profiles = [Fetched(a.name, a.source, a.digest) for a in self.ancestors if a.digest]
        policies = [
            Fetched(posixpath.basename(stated.file), stated.source, stated.digest)
            for stated in self.policy.stated
            if stated.source and stated.digest and not stated.given
        ]
        return [*profiles, *policies]

    @property
    def environments(self) -> dict[str, Environment]:
        """Each by what reports call it: `python`, or a program's package."""
        return {**({"python": self.python} if self.python else {}), **self.programs}

    @property
    def upgradable(self) -> set[str]:
        """The names that `--upgrade` takes."""
        packages = (each.name for held in self.environments.values() for each in held.packages)
        return {*(part.name for part in self.sourced), *packages}

    @property
    def local_folders(self) -> list[str]:
        """Those of its bundles and ancestors that lie in the working copy, from the profile."""
        sources = [each.source for each in self.bundles.values()]
        sources += [each.source for each in self.ancestors]
        return [source.folder for source in sources if source.folder]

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
