"""What a profile could move to: within its ranges, and beyond them."""

import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from tackroom.runtime.errors import TackroomError

from ..model.lock import Lock, LockedAncestor, LockedBundle
from ..model.packages import Environment, normal_name
from ..model.sources import Remote
from ..model.versions import fits, is_later, version_of_tag
from ..reports.versions import Outdated, Versions
from ..sources.inputs import Followed, Inputs
from ..sources.packages.installer import Context, InstallerError
from ..sources.tags import versions_at


def find_outdated(inputs: Inputs, lock: Lock, root: Path) -> Outdated:
    """`inputs` give the ranges, and `lock` what is present."""

    def of_part(layer: str, part: LockedBundle | LockedAncestor) -> Versions:
        if followed := inputs.followed.get(layer):
            return _of_source(part, followed, inputs, root)
        return Versions(part.name, part.version, part.version, part.version)

    context = Context(root, inputs.options.offline, inputs.options.listener)
    return Outdated(
        [of_part(f"bundle:{name}", bundle) for name, bundle in lock.bundles.items()],
        [of_part(ancestor.layer, ancestor) for ancestor in lock.ancestors],
        {
            purpose: _of_packages(each, inputs, context)
            for purpose, each in lock.environments.items()
        },
    )


def notes_on_newer(inputs: Inputs, lock: Lock, root: Path) -> Iterator[str]:
    """For `lock --upgrade`: the versions that it could not take, of what it was to move."""
    moving = set(inputs.options.upgrade)
    parts: dict[str, LockedBundle | LockedAncestor] = {each.layer: each for each in lock.ancestors}
    parts |= {f"bundle:{name}": bundle for name, bundle in lock.bundles.items()}
    for layer, followed in inputs.followed.items():
        part, source = parts[layer], followed.source
        is_at_version = version_of_tag(source.tag, source.inner_folder) is not None
        if moving.isdisjoint(("*", part.name)) or not is_at_version:
            continue
        found = _of_source(part, followed, inputs, root)
        if found.newest and is_later(found.newest, found.present):
            yield _stays(part.name, found.present, found.newest, _way_on(part, found))
    context = Context(root, inputs.options.offline, inputs.options.listener)
    for environment in lock.environments.values():
        yield from _newer_packages(environment, set(map(normal_name, moving)), inputs, context)


def _stays(name: str, present: str, newest: str, why: str) -> str:
    return f"{name} stays at {present}, and there is {newest}: {why}"


def _way_on(part: LockedBundle | LockedAncestor, found: Versions) -> str:
    if isinstance(part, LockedAncestor):
        return "change its entry under `extends`"
    if found.fitting == found.newest:
        return "its range admits that, but what it needs does not fit the other bundles"
    if [asker.layer for asker in part.askers] == ["profile"]:
        return f"run `tackroom bundle update {shlex.quote(part.name)}`"
    return f"`tackroom why bundle:{part.name}` shows whose ranges hold it"


def _of_source(
    part: LockedBundle | LockedAncestor, followed: Followed, inputs: Inputs, root: Path
) -> Versions:
    source, ranges = followed
    tag = part.source.tag if isinstance(part.source, Remote) else None
    tagged = version_of_tag(tag, source.inner_folder)
    offered = list(versions_at(source, root, inputs.options))
    newest = next((each for each in offered if fits(each, [], is_offered=True)), None)
    fitting = tagged
    if ranges is not None:
        fitting = next((each for each in offered if fits(each, ranges, is_offered=True)), None)
    return Versions(part.name, tagged or part.version, fitting, newest)


def _of_packages(environment: Environment, inputs: Inputs, context: Context) -> list[Versions]:
    from ..sources.packages.pins import indexes_key, resolved

    try:
        key = ("upgraded", indexes_key(environment.registry, context), environment.requirements)
        upgraded = inputs.options.memo.get(key, lambda: resolved(environment, ["*"], context))
    except InstallerError as error:
        raise _not_listed(error) from None
    present, fitting = _highest(environment), _highest(upgraded)
    newest = _newest(environment.registry, tuple(present), inputs, context)
    return [Versions(name, present[name], fitting.get(name), newest.get(name)) for name in present]


def _newer_packages(
    environment: Environment, moving: set[str], inputs: Inputs, context: Context
) -> Iterator[str]:
    """Only of those that a row or a plugin names. tackroom's own are not the user's to change."""
    from ..sources.packages.pins import name_in, own_requirements

    present = _highest(environment)
    asked = {
        name_in(text): text for text in environment.requirements if text not in own_requirements()
    }
    names = tuple(n for n in asked if n in present and moving & {"*", normal_name(n)})
    for name, newest in _newest(environment.registry, names, inputs, context).items():
        if is_later(newest, present[name]):
            yield _stays(name, present[name], newest, f"{asked[name]} is asked for")


def _newest(
    registry: str, names: tuple[str, ...], inputs: Inputs, context: Context
) -> Mapping[str, str]:
    from ..sources.packages.pins import indexes_key, newest

    try:
        key = ("newest", indexes_key(registry, context), names)
        return (
            inputs.options.memo.get(key, lambda: newest(registry, names, context)) if names else {}
        )
    except InstallerError as error:
        raise _not_listed(error) from None


def _highest(environment: Environment) -> dict[str, str]:
    """A lock may hold a package in several versions, for several platforms or dependants."""
    found: dict[str, str] = {}
    for name, version, *_ in environment.packages:
        if name not in found or is_later(version, found[name]):
            found[name] = version
    return found


def _not_listed(error: InstallerError) -> TackroomError:
    hint = "check the network, and your pip, uv or npm settings for indexes"
    return TackroomError("FETCH_FAILED", f"cannot list newer packages:\n{error.message}", hint)
