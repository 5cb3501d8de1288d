"""Tells what a source without `bundle.yml` is, by what it holds, and gives it a name."""

import re
from collections.abc import Callable
from urllib.parse import urlsplit

from tackroom.runtime.manifest.content import Content

from ..model.diagnostics import Diagnostic, DiagnosticError
from ..model.layers import Layer
from ..model.origins import Origin
from ..model.sources import Remote, Source
from ..model.values import Map
from ..model.versions import parse_version
from ..reading.bundle import Bundle
from . import agent_plugin, claude_plugin
from .folder import Folder
from .json_files import screen, secret_places
from .rows import Rows

# These are shipped, and may hold a key, even where they are not read.
_SETTINGS = (".mcp.json", "mcp.json", "settings.json", claude_plugin.MANIFEST)


def read_setup(
    content: Content,
    source: Source,
    *,
    name: str | None = None,
    written: Source | None = None,
    is_taken: Callable[[str], bool],
    packages: bool,
) -> tuple[Bundle, Layer]:
    """Raises `DiagnosticError` if it is no set-up, or if its manifest is unsound.

    Without a `name` it gets one that `is_taken` does not refuse: its manifest's, or one from the
    source as it is `written`, which is the same for every descendant of the profile that lists it.
    With `packages`, what `npx` and `uvx` would fetch is named as a package for the lock.
    """
    if name and is_taken(name):
        message, hint = f"{name!r} is the name of a shipped bundle", "choose another"
        raise DiagnosticError(Diagnostic("DUPLICATE_BUNDLE", message, hint=hint))
    folder = Folder(content, source, name or _name_of_source(written or source, is_taken))
    for link in {agent_plugin.MANIFEST, claude_plugin.MANIFEST}.intersection(content.left_out):
        message, hint = f"{link} is a link out of the plugin", "replace the link with a copy"
        raise DiagnosticError(Diagnostic("UNSAFE_PATH", message, folder.mention(link), hint))
    form = agent_plugin if agent_plugin.is_one(folder) else claude_plugin
    manifest = form.read_manifest(folder)
    if "name" in manifest and not name and (own := _plain(manifest["name"])):
        folder.rename(f"{own}-plugin" if is_taken(own) else own)
    for key in manifest:
        if key != "mcpServers":  # Those are screened with all other servers.
            folder.secrets += secret_places(manifest[key], manifest.at[key])
    rows = Rows(folder, locks_packages=packages)
    form.add_rows(folder, manifest, rows)
    for link in content.left_out:
        message = f"{link} is left out: it is a link, but not to a part of this bundle"
        hint = "replace it with a copy; or list what it leads to as a bundle, and `accept` this"
        folder.warn(message, folder.mention(link), hint)
    for part in () if manifest else content.unread:  # A plugin's are only its author's tools.
        hint = "`accept` this if it can do without"
        if part.endswith((".mcp.json", ".claude-plugin")):
            hint = f"list its folder as a bundle of its own, or {hint}"
        folder.warn(f"{part} is not read, and has no effect here", folder.mention(part), hint)
    if not folder.opened:
        message = f"{source.describe()} has no bundle.yml, and no plugin, skill or .mcp.json"
        hint = "name the folder that holds it; in a repository or an archive, use `subdir`"
        raise DiagnosticError(Diagnostic("UNKNOWN_BUNDLE", message, hint=hint))
    for file in _SETTINGS:
        if file in folder.files and not folder.has_opened(file):
            screen(folder, file)
    origin = manifest.at.get("name") or Origin(folder.opened[0], 1, 1)
    bundle = Bundle(folder.name, _version(manifest), source, content, {}, origin, rows.needs())
    return bundle, rows.layer(origin)


def _version(manifest: Map) -> str:
    written = manifest.get("version")
    is_sound = isinstance(written, str) and parse_version(written)
    return str(written).removeprefix("v") if is_sound else "0.0.0"


def _name_of_source(source: Source, is_taken: Callable[[str], bool]) -> str:
    """Its last step, or two if that name is taken: `acme/skills` is `acme-skills`."""
    place = source.folder or ""
    if isinstance(source, Remote):
        path = urlsplit(source.address).path if "://" in source.address else source.address
        place = re.sub(r"(\.git|\.tar(\.\w+)?|\.tgz)?/*$", "", path) + f"/{source.inner_folder}"
    steps = [_plain(step) for step in re.split("[/:]", place.removesuffix(".json"))]
    *above, last = ["local", *filter(None, steps)]
    return f"{above[-1]}-{last}" if is_taken(last) else last


def _plain(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "-", name).strip("-_")
