"""Bundles that installed packages offer, found without importing any of them."""

from importlib import metadata, util
from pathlib import Path

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import Content

from ..model.source_kinds import Installed

GROUP = "tackroom.bundles"


def installed_names() -> list[str]:
    return sorted(metadata.entry_points(group=GROUP).names)


def find_installed(name: str) -> tuple[Content, Installed] | None:
    """An entry point's value is the package whose folder holds `bundle.yml`."""
    points = list(metadata.entry_points(group=GROUP, name=name))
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
            return Content.read(folder), Installed(owners[0].name, owners[0].version)
    message = f"the entry point {name!r} names {points[0].module}, which is no package"
    raise TackroomError("UNKNOWN_BUNDLE", message, "point it at the folder that holds bundle.yml")
