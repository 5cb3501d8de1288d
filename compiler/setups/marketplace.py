"""A marketplace: a repository whose `marketplace.json` lists plugins, here or elsewhere."""

import contextlib
import posixpath
from dataclasses import replace

from ..model.diagnostics import Diagnostic, DiagnosticError, suggest
from ..model.source_kinds import Git, Local
from ..model.sources import Remote
from ..model.values import Map, items_of
from .folder import Folder, inside
from .json_files import check, read_object

FILE = ".claude-plugin/marketplace.json"
DESCRIBING = (
    *("$schema", "name", "version", "displayName", "description", "author", "homepage"),
    *("repository", "license", "keywords", "category", "tags", "source", "strict", "metadata"),
)
_ENTRY = {
    "type": "object",
    "required": ["name", "source"],
    "properties": {"name": {"type": "string"}, "source": {"type": ["string", "object"]}},
}
_MARKETPLACE = {
    "type": "object",
    "required": ["plugins"],
    "properties": {"plugins": {"type": "array", "items": _ENTRY}, "metadata": {"type": "object"}},
}


class Marketplace:
    """Raises `DiagnosticError` if the file is unsound. Without the file, it has no `entries`."""

    def __init__(self, folder: Folder) -> None:
        self.entries: dict[str, Map] = {}
        self._folder, self._base = folder, "."
        if FILE in folder.files:
            document = read_object(folder, FILE)
            if faults := check(document, _MARKETPLACE, folder.at(FILE), "the marketplace"):
                raise DiagnosticError(*faults)
            self.entries = {entry["name"]: entry for entry, _ in items_of(document, "plugins")}
            self._base = str(document.get("metadata", {}).get("pluginRoot", "."))

    @property
    def is_one_folder(self) -> bool:
        """Whether all its plugins lie at its root, so that it can be taken whole."""
        return all(self.inner_folder(entry) == "." for entry in self.entries.values())

    def entry(self, name: str) -> Map:
        if name in self.entries:
            return self.entries[name]
        message = f"{self._folder.source.describe()} lists no plugin {name!r}"
        hint = suggest(name, self.entries) if self.entries else f"it has no {FILE}"
        raise DiagnosticError(Diagnostic("UNKNOWN_BUNDLE", message, hint=hint))

    def inner_folder(self, entry: Map) -> str | None:
        """Where a plugin lies in the marketplace; None if it lies elsewhere."""
        if not isinstance(written := entry["source"], str):
            return None
        from_base = inside(posixpath.join(self._base, written))
        return from_base if from_base and self._folder.holds(from_base) else inside(written)

    def report_parts(self, name: str) -> None:
        """Warn of what an entry says of a plugin that is a source of its own, and so lacks it."""
        entry = self.entry(name)
        for key in entry:
            if key not in DESCRIBING:
                message = f"`{key}` is left out: {name} is read from its own files alone"
                self._folder.warn(message, entry.at[key], "see what it gave with `tackroom dump`")

    def source_of(self, name: str, own: Local | Remote) -> Local | Remote:
        """The item of `bundles` that gives a plugin. `own` is the marketplace's."""
        entry = self.entry(name)
        inner = self.inner_folder(entry)
        if inner == ".":
            return replace(own, plugin=name)
        if inner and isinstance(own, Local):
            return Local(posixpath.join(own.path, inner))
        if inner and isinstance(own, Remote):
            return own.with_inner_folder(posixpath.join(own.inner_folder, inner))
        if found := _repository(entry["source"]):
            return found
        message = f"the plugin {name!r} lies neither in the marketplace nor in a git repository"
        hint = "get its files, and list them by `path`"
        raise DiagnosticError(Diagnostic("UNKNOWN_BUNDLE", message, entry.at["source"], hint))


def _repository(written: object) -> Git | None:
    if not isinstance(written, Map) or written.get("source") not in ("github", "url", "git-subdir"):
        return None
    fields = {key: value for key, value in written.items() if isinstance(value, str)}
    address = fields.get("url") or fields.get("repo", "")
    if address.count("/") == 1 and ":" not in address and not address.startswith((".", "/", "~")):
        address = f"https://github.com/{address}.git"
    if not address.startswith(("https://", "http://", "ssh://", "git@")):
        return None  # A stranger's list may not name a repository on this machine.
    inner = inside(fields.get("path", "."))
    return Git(address, fields.get("sha") or fields.get("ref"), None if inner == "." else inner)


def entry_at_root(folder: Folder, name: str) -> Map:
    """Raises `DiagnosticError` for a plugin that lies elsewhere, and so is another source."""
    marketplace = Marketplace(folder)
    entry = marketplace.entry(name)
    if marketplace.inner_folder(entry) != ".":
        message = f"the plugin {name!r} does not lie at the marketplace's root"
        hint = f"`tackroom bundle add SOURCE --plugin {name}` lists it from where it lies"
        raise DiagnosticError(Diagnostic("UNKNOWN_BUNDLE", message, entry.at["source"], hint))
    return entry


def report_entries_at_root(folder: Folder, manifest: Map) -> None:
    """Warn of what the entries say of a folder that is taken without choosing one of them."""
    known = (*DESCRIBING, *(manifest or ["skills"]))  # Without a manifest, every skill is found.
    with contextlib.suppress(DiagnosticError):  # A plugin does not depend on its marketplace.
        marketplace = Marketplace(folder)
        for name, entry in marketplace.entries.items():
            for key in entry if marketplace.inner_folder(entry) == "." else ():
                if key not in known:
                    hint = f"add `plugin: {name}` to this item of `bundles`"
                    folder.warn(f"`{key}` is left out: no plugin is chosen", entry.at[key], hint)


def refuse_whole(folder: Folder) -> None:
    """Raise `DiagnosticError`, with the plugins to choose from, if this is only a list of them."""
    marketplace = Marketplace(folder)
    if not marketplace.is_one_folder:
        names = ", ".join(marketplace.entries)
        message = f"{folder.source.describe()} is a marketplace, with these plugins: {names}"
        hint = "choose one with `tackroom bundle add SOURCE --plugin NAME`"
        raise DiagnosticError(Diagnostic("UNKNOWN_BUNDLE", message, hint=hint))
