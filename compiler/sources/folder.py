"""Reads a profile's folder, and those of its ancestors, into inputs."""

import contextlib
import os
from collections.abc import Hashable, Sequence
from pathlib import Path

from tackroom.runtime.errors import TackroomError

from ..model.origins import Origin, SourceFile
from ..model.source_kinds import Local, Named, Wanted
from ..model.sources import Remote
from ..reading.patch import read_patch
from ..reading.profile import Profile, read_profile
from ..reading.recorded_tools import read_recorded_tools, recorded_tools_text
from ..reading.sources import as_locked
from ..reading.text import decode, nearby, read_bytes, read_source
from .ancestry import Ancestor, Ancestry
from .bundles import find_local, find_named
from .inherited import inherited_name
from .inputs import Inputs
from .options import Options, Purpose
from .places import DISTROS, TOOLS, names_in, yaml_name
from .placing import PlacedLayer, place
from .policies import PolicyReader, add_outside_policies
from .previous import PreviousLock
from .site import Site


def read_folder(root: Path, options: Options, purpose: Purpose, previous: PreviousLock) -> Inputs:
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
        _add_bundles(inputs, ancestors, profile, site)
    family = [*(ancestor.profile for ancestor in ancestors), *([profile] if profile else [])]
    inputs.accept = [acceptance for member in family for acceptance in member.accept]
    if purpose is Purpose.BUNDLES_ONLY:
        return inputs
    lock_python = [member.lock_python for member in family if member.lock_python is not None]
    inputs.locks_python = lock_python[-1:] == [True]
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


def is_abstract(folder: Path) -> bool:
    with contextlib.suppress(TackroomError):
        if name := yaml_name("profile", names_in(folder), ""):
            return read_profile(read_source(folder / name, "profile", name)).is_abstract
    return False


def _add_bundles(
    inputs: Inputs, ancestors: Sequence[Ancestor], profile: Profile, site: Site
) -> None:
    """A bundle that several profiles list is added once, in the place that the first gives it."""

    def add_all(member: Profile, site: Site) -> dict[int, str]:
        names, own = {}, {}
        for index, (written, origin) in enumerate(member.bundles):
            with inputs.collecting(origin):
                if name := add_listed(inputs, site, written, origin):
                    names[index] = own[_identity(site.follow(written), site.root)] = name
        if member is not profile:
            inputs.inherited_bundles.update(own)
        inputs.complete &= len(names) == len(member.bundles)
        return names

    bundles_of: dict[str, list[str]] = {}
    for ancestor in ancestors:
        locked = ancestor.locked
        bundles_of[locked.name] = list(add_all(ancestor.profile, ancestor.site).values())
        family = (*locked.extends, locked.name)
        bundles = dict.fromkeys(f"bundle:{name}" for each in family for name in bundles_of[each])
        inputs.lineages[locked.layer] = (*bundles, *(f"profile:{name}" for name in family))
    inputs.listed = add_all(profile, site)


def add_listed(inputs: Inputs, site: Site, written: Wanted, origin: Origin | None) -> str | None:
    """Find and read one item of `bundles`, and give its name; or add to the diagnostics."""
    root, memo, wanted = site.root, inputs.options.memo, site.follow(written)
    if inherited := inputs.inherited_bundles.get(_identity(wanted, root)):
        return inherited
    with inputs.collecting(origin):
        match wanted:
            case Named(name):
                found = memo.get(("named", name), lambda: find_named(name, root))
                return inputs.add_bundle(*found, name, origin)
            case Local(path):
                content, source = find_local(path, root, memo, written)
                if site.source.folder is None:  # It lies in a shipped or installed profile.
                    source = site.source
                return inputs.add_bundle(content, source, "bundle", origin)
            case remote:
                content, pinned = inputs.fetch(remote, root, origin)
                return inputs.add_bundle(content, as_locked(pinned), "bundle", origin)
    return None


def _identity(wanted: Wanted, root: Path) -> Hashable:
    if isinstance(wanted, Local):
        return os.path.realpath(root / os.path.expanduser(wanted.path))
    return as_locked(wanted) if isinstance(wanted, Remote) else wanted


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
