"""Reads a profile's folder, and those of its ancestors, into inputs."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

from tackroom.runtime.errors import TackroomError

from ..model.origins import Origin, SourceFile
from ..model.source_kinds import Wanted
from ..reading.patch import read_patch
from ..reading.profile import Profile, read_profile
from ..reading.recorded_tools import read_recorded_tools, recorded_tools_text
from ..reading.sources import Listed
from ..reading.text import decode, nearby, read_bytes, read_source
from .ancestry import Ancestor, Ancestry
from .bundle_list import add_bundles
from .inherited import inherited_name
from .inputs import Inputs
from .options import Options, Purpose
from .places import DISTROS, TOOLS, names_in, yaml_name
from .placing import PlacedLayer, place
from .policies import PolicyReader, add_outside_policies
from .previous import PreviousLock
from .site import Site


def read_folder(
    root: Path,
    options: Options,
    purpose: Purpose,
    previous: PreviousLock,
    listed: Sequence[Wanted] | None = None,
) -> Inputs:
    """`listed` takes the place of the profile's own `bundles`."""
    inputs, site, profile = Inputs(root, options, previous), Site.local(root, root), None
    with inputs.binding():
        if not (text := _own_file(inputs, root, "profile")):
            raise TackroomError("NO_PROFILE", f"{nearby(root)} has no profile.yml")
        profile = read_profile(text)
        inputs.name, inputs.version = profile.name, profile.version
        inputs.is_abstract = profile.is_abstract
    # The outside policies come first, since they bind even what the profile's own includes.
    add_outside_policies(inputs, profile.policy.rules if profile else ())
    ancestors: list[Ancestor] = []
    if profile:
        PolicyReader(inputs, "profile").add(profile.policy, profile.origin.source, site)
        ancestors = Ancestry(inputs, profile, site).ancestors
        inputs.ancestors = [ancestor.locked for ancestor in ancestors]
        inputs.check_fetched_sources()
        own = profile.bundles
        if listed is not None:
            origins, unwritten = dict(profile.bundles), Origin(profile.origin.source)
            own = [Listed(wanted, origins.get(wanted, unwritten)) for wanted in listed]
        inputs.locks_programs = _locks_python([*(each.profile for each in ancestors), profile])
        add_bundles(inputs, ancestors, own, site)
    family = [*(ancestor.profile for ancestor in ancestors), *([profile] if profile else [])]
    inputs.accept = [acceptance for member in family for acceptance in member.accept]
    if purpose is Purpose.BUNDLES_ONLY:
        return inputs
    inputs.locks_python = _locks_python(family)
    if options.tools is not None:
        inputs.tools = options.tools
        inputs.sources[TOOLS] = recorded_tools_text(options.tools).encode()
    elif TOOLS in names_in(root):
        with inputs.collecting():
            data = inputs.sources[TOOLS] = read_bytes(root / TOOLS)
            file = SourceFile("profile", TOOLS, path=nearby(root / TOOLS))
            inputs.tools = read_recorded_tools(decode(data, file))
    for ancestor in ancestors:
        with inputs.collecting():
            _add_inherited_patch(inputs, ancestor)
    with inputs.collecting():
        patch = _own_file(inputs, root, "patch") or SourceFile("profile", "patch.yml")
        inputs.add_layer(read_patch(patch), root)
    lock_home = [member.lock_home for member in family if member.lock_home is not None]
    if options.use_home and not (purpose is Purpose.LOCK and lock_home[-1:] == [False]):
        inputs.add_home_layer()
    inputs.add_cli_layers()
    return inputs


def _locks_python(family: Sequence[Profile]) -> bool:
    chosen = [member.lock_python for member in family if member.lock_python is not None]
    return chosen[-1:] == [True]


def is_abstract(folder: Path) -> bool:
    with contextlib.suppress(TackroomError):
        if name := yaml_name("profile", names_in(folder), ""):
            return read_profile(read_source(folder / name, "profile", name)).is_abstract
    return False


def _add_inherited_patch(inputs: Inputs, ancestor: Ancestor) -> None:
    locked, folder = ancestor.locked, ancestor.site.folder
    file, data = ancestor.file("patch") or (
        SourceFile(locked.layer, locked.label("patch.yml")),
        b"",
    )
    inputs.watched += [folder / "patch.yml", folder / "patch.yaml"]
    if data:
        inputs.sources[inherited_name(locked, file.label)] = data

    def read() -> PlacedLayer:
        return place(read_patch(decode(data, file)), folder, f"{locked.files_folder}/")

    inputs.add_placed(inputs.options.memo.get(("patch", os.path.realpath(folder), locked), read))


def _own_file(inputs: Inputs, root: Path, stem: str) -> SourceFile | None:
    inputs.watched += [root / f"{stem}.yml", root / f"{stem}.yaml"]
    if not (name := yaml_name(stem, names_in(root), nearby(root))):
        return None
    data = inputs.sources[name] = read_bytes(root / name)
    shown = f"<{root.name}>/{name}" if root.parent == DISTROS else ""
    return decode(data, SourceFile("profile", name, path=nearby(root / name), shown=shown))
