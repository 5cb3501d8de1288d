"""Reads a profile's folder into inputs."""

from pathlib import Path

from tackroom.runtime.errors import TackroomError

from ..model.origins import Origin, SourceFile
from ..model.source_kinds import Local, Named, Wanted
from ..reading.patch import read_patch
from ..reading.profile import read_profile
from ..reading.text import decode, nearby, read_bytes
from .bundles import find_local, find_named
from .inputs import Inputs
from .options import Options, Purpose
from .places import DISTROS, names_in, yaml_name
from .previous import PreviousLock


def read_folder(root: Path, options: Options, purpose: Purpose, previous: PreviousLock) -> Inputs:
    inputs, profile = Inputs(root, options), None
    with inputs.collecting():
        if not (text := _own_file(inputs, root, "profile")):
            raise TackroomError("NO_PROFILE", f"{nearby(root)} has no profile.yml")
        profile = read_profile(text)
        inputs.name, inputs.version, inputs.rules = profile.name, profile.version, profile.rules
    inputs.add_policy_files()
    listed = profile.bundles if profile else []
    for index, (wanted, origin) in enumerate(listed):
        if name := add_listed(inputs, root, wanted, origin, previous):
            inputs.listed[index] = name
    inputs.complete = profile is not None and len(inputs.bundles) == len(listed)
    if purpose is Purpose.BUNDLES_ONLY:
        return inputs
    with inputs.collecting():
        patch = _own_file(inputs, root, "patch") or SourceFile("profile", "patch.yml")
        inputs.add_layer(read_patch(patch), root)
    home_stays_out = purpose is Purpose.LOCK and profile and not profile.lock_home
    if options.use_home and not home_stays_out:
        inputs.add_home_layer()
    inputs.add_cli_layers()
    return inputs


def add_listed(
    inputs: Inputs, root: Path, wanted: Wanted, origin: Origin | None, previous: PreviousLock
) -> str | None:
    """Find and read one item of `bundles`, and give its name; or add to the diagnostics."""
    with inputs.collecting(origin):
        match wanted:
            case Named(name):
                return inputs.add_bundle(*find_named(name, root), name, origin)
            case Local(path):
                return inputs.add_bundle(*find_local(path, root), "bundle", origin)
            case remote if inputs.admits(remote.address, origin):
                from .fetch import fetch_listed

                found = fetch_listed(remote, root, inputs.options, previous)
                return inputs.add_bundle(*found, "bundle", origin)
    return None


def _own_file(inputs: Inputs, root: Path, stem: str) -> SourceFile | None:
    inputs.watched += [root / f"{stem}.yml", root / f"{stem}.yaml"]
    if not (name := yaml_name(stem, names_in(root), nearby(root))):
        return None
    data = inputs.sources[name] = read_bytes(root / name)
    shown = f"<{root.name}>/{name}" if root.parent == DISTROS else ""
    return decode(data, SourceFile("profile", name, path=nearby(root / name), shown=shown))
