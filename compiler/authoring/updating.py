"""`bundle update`: moves a listed bundle's range or tag in `profile.yml`."""

from pathlib import Path

from tackroom.runtime.errors import TackroomError

from ..model.diagnostics import CompileError, suggest
from ..model.sources import Remote
from ..model.versions import fits, is_range, parse_version, series_of, version_of_tag
from ..project import Project
from ..reading.credentials import public_url
from ..reading.text import nearby
from ..sources.files import write_atomically
from ..sources.inputs import Inputs
from ..sources.options import Options, Purpose
from ..sources.tags import offered, versions_at
from .listing import with_version
from .profiles import listed_bundles


def update_bundle(project: Project, name: str, target: str | None) -> None:
    """`target` is a version or a range. By default it is the newest version."""
    root, listener = project.folder(), project.options.listener
    path, listed = listed_bundles(root)
    inputs = project.attempt(Purpose.BUNDLES_ONLY).inputs
    index = next((at for at, each in inputs.listed.items() if each == name), None)
    if index is None:
        raise _not_listed(name, path, inputs)
    source = listed[index]
    if not isinstance(source, Remote) or source.with_range("").range is None:
        message = f"{name} comes from {inputs.bundles[name].source.describe()}, which has no tags"
        raise TackroomError("NO_VERSION", message, f"edit its entry in {nearby(path)}")
    moved = _moved(source, target, root, project.options)
    if moved == source:
        listener.note(f"{nearby(path)} asks for {name} {source.range or source.tag} already")
    else:
        edited = with_version(path.read_bytes(), index, moved)
        project.reopened(upgrade=[name]).try_bundles([*listed[:index], moved, *listed[index + 1 :]])
        write_atomically(path, edited)
        change = f"{source.range or source.tag or 'HEAD'} -> {moved.range or moved.tag}"
        listener.progress("Updated", f"{name} in {nearby(path)}: {change}")
    listener.note(f"run `tackroom lock --upgrade {name}` to take it")


def _moved(source: Remote, target: str | None, root: Path, options: Options) -> Remote:
    """An entry at a version's tag stays one. Any other gets a range that gives `target`."""
    if target and is_range(target):
        return source.with_range(target)
    versions = versions_at(source, root, options)
    if target:
        chosen = [each for each in versions if parse_version(each) == parse_version(target)]
    else:
        chosen = [each for each in versions if fits(each, [], is_offered=True)]
    if not chosen:
        message = f"{public_url(source.address)} has no version {target or 'to take'}"
        raise TackroomError("NO_VERSION", message, offered(source, root, options))
    version = chosen[0]
    if version_of_tag(source.tag, source.inner_folder):
        return source.at_tag(versions[version])
    series = series_of(version)
    highest = next((each for each in versions if fits(each, [series], is_offered=True)), None)
    return source.with_range(series if highest == version else f"=={version}")


def _not_listed(name: str, path: Path, inputs: Inputs) -> TackroomError:
    message = f"{nearby(path)} does not list {name!r}"
    if askers := inputs.askers.get(name):
        layers = " and ".join(asker.layer for asker in askers)
        hint = f"it comes with {layers}: update that, or run `tackroom lock --upgrade {name}`"
        return TackroomError("UNKNOWN_BUNDLE", message, hint)
    if not inputs.complete:
        return CompileError(inputs.diagnostics)
    return TackroomError("UNKNOWN_BUNDLE", message, suggest(name, inputs.bundles))
