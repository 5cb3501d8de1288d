"""A bundle, or a profile that others extend, as one file to publish."""

import re
from pathlib import Path
from typing import Literal, NamedTuple

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import Content

from ..model.diagnostics import Diagnostic, DiagnosticError, fails
from ..model.lock import LockedPlugin
from ..model.origins import SourceFile
from ..reading.bundle import Bundle, check_entries
from ..reading.profile import read_profile
from ..reading.text import decode, nearby
from ..setups import read_setup
from ..sources.bundles import load_bundle
from ..sources.keeping import check_fit_to_keep
from ..sources.places import ARCHIVE_SUFFIX, is_shipped_bundle, yaml_name
from ..sources.site import Site
from .archive import pack_files
from .scrub import check_files

_SETTINGS = re.compile(r"(.*/)?(bundle|patch|policy|profile)\.ya?ml")


class Packed(NamedTuple):
    kind: Literal["bundle", "profile"]
    name: str
    version: str
    data: bytes


def pack_folder(folder: Path) -> Packed:
    """It holds the files that a lock would digest, and is the same bytes every time."""
    label = nearby(folder)
    if not folder.is_dir():
        raise TackroomError("UNKNOWN_BUNDLE", f"there is no folder {label}")
    content = Content.read(folder)
    check_fit_to_keep({label: content})
    kind: Literal["bundle", "profile"]
    declared: list[LockedPlugin] = []
    if file := yaml_name("profile", content.files, label):
        source = SourceFile("profile", file, path=nearby(folder / file))
        profile = read_profile(decode(content.files[file], source))
        kind, name, version = "profile", profile.name, profile.version
    elif not yaml_name("bundle", content.files, label):
        bundle = _checked_setup(content, folder)
        kind, name, version = "bundle", bundle.name, bundle.version
    else:
        bundle = load_bundle(content, Site.local(Path.cwd(), folder).source)
        if fails(faults := list(check_entries(bundle))):
            raise DiagnosticError(*faults)
        kind, name, version = "bundle", bundle.name, bundle.version
        declared = [plugin.locked for plugin in bundle.plugins.values()]
    settings = filter(_SETTINGS.fullmatch, content.files)
    check_files({file: content.files[file] for file in settings}, declared)
    return Packed(kind, f"{name}-{version}{ARCHIVE_SUFFIX}", version, pack_files(content.files))


def _checked_setup(content: Content, folder: Path) -> Bundle:
    source = Site.local(Path.cwd(), folder).source
    bundle, layer = read_setup(content, source, is_taken=is_shipped_bundle, packages=False)
    message, hint = "this is a credential, and would be shipped", "write `${NAME}`"
    faults = [Diagnostic("LITERAL_CREDENTIAL", message, at, hint) for at in layer.secrets]
    faults += [found for found in layer.diagnostics if found.severity == "error"]
    if faults:
        raise DiagnosticError(*faults)
    return bundle
