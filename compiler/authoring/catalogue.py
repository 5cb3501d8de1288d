"""The plugins that a profile can use."""

import contextlib
from fnmatch import fnmatchcase
from pathlib import Path

from tackroom.runtime.errors import TackroomError

from ..model.diagnostics import suggest
from ..project import Project
from ..reading.bundle import Plugin
from ..sources.bundles import find_named, load_bundle, shipped_plugins
from ..sources.installed import installed_names


def known_plugins(project: Project | None, pattern: str | None) -> list[Plugin]:
    """Those of the profile's bundles, and then the other shipped and installed ones."""
    known: dict[str, Plugin] = {}
    if project and not project.is_lock_alone and project.dialect.is_runnable:
        inputs = project.attempt().inputs
        project.options.listener.report(inputs.diagnostics)
        known |= inputs.plugins
    others = dict(shipped_plugins())
    for name in installed_names():
        with contextlib.suppress(TackroomError):  # Once it is listed, `check` says what is wrong.
            others |= load_bundle(*find_named(name, Path()), name).plugins
    known |= {name: plugin for name, plugin in others.items() if name not in known}
    if not pattern:
        return list(known.values())
    matching = [known[name] for name in known if pattern in name or fnmatchcase(name, pattern)]
    if not matching:
        message = f"no plugin matches {pattern!r}"
        raise TackroomError("UNKNOWN_PLUGIN", message, suggest(pattern, known))
    return matching
