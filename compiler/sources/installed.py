"""Bundles and profiles that installed packages offer, found without importing any of them."""

from importlib import metadata, util
from pathlib import Path

from tackroom.runtime.errors import TackroomError

from ..model.source_kinds import Installed

GROUP, PROFILES = "tackroom.bundles", "tackroom.profiles"


def installed_names() -> list[str]:
    return sorted(metadata.entry_points(group=GROUP).names)


def find_installed(name: str, group: str = GROUP) -> tuple[Path, Installed] | None:
    """An entry point's value is the package whose folder holds `bundle.yml` or `profile.yml`."""
    points = list(metadata.entry_points(group=group, name=name))
    if not points:
        return None
    owners = [point.dist for point in points if point.dist]
    if len(owners) > 1:
        message = f"the packages {' and '.join(o.name for o in owners)} all offer {name!r}"
        raise TackroomError("DUPLICATE_BUNDLE", message, "uninstall all but one")
    # Only a top-level name can be looked up without running its parent's `__init__`.
    top, *inner = points[0].module.split(".")
    spec = util.find_spec(top)
    for place in (spec and spec.submodule_search_locations) or ():
        if (folder := Path(place, *inner)).is_dir():
            return folder, Installed(owners[0].name, owners[0].version)
    message = f"the entry point {name!r} names {points[0].module}, which is no package"
    marker = "bundle.yml" if group == GROUP else "profile.yml"
    raise TackroomError("UNKNOWN_BUNDLE", message, f"point it at the folder that holds {marker}")
