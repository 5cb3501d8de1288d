"""Gives a compile its packages: those that the lock has, or newly resolved ones.

Without `options.resolve` or an upgrade, no registry is asked. What has changed then keeps its
old pins, or has none, and so shows as drift.
"""

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cache
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from tackroom.runtime.errors import TackroomError

from ...model.diagnostics import Diagnostic, DiagnosticError, Related
from ...model.packages import NPM, PYPI, Environment, PackageSpec, normal_name
from ...passes.packages import Asked
from ..inputs import Inputs
from .installer import Context, InstallerError


def pin_packages(inputs: Inputs, required: Sequence[Asked], run: Sequence[Asked]) -> None:
    """`required` are the plugins' Python requirements, and `run` the rows' programs."""
    pins = inputs.previous.environments()

    def pin(
        registry: str, texts: Iterable[str], earlier: Environment | None, by: Sequence[Asked]
    ) -> Environment:
        requirements, options = tuple(sorted(set(texts))), inputs.options
        packages = earlier.packages if earlier else ()
        names = {name for each in packages for name in (each.name, normal_name(each.name))}
        moving = [name for name in options.upgrade if {name, normal_name(name)} & {"*", *names}]
        is_current = earlier and packages and pins.is_sound and earlier.requirements == requirements
        kept = Environment.of(registry, requirements, packages)
        if not moving and (is_current or not options.resolve):
            return kept
        context = Context(inputs.root or Path(), options.offline, options.listener)
        try:
            key = ("packages", indexes_key(registry, context), requirements, kept.digest)
            return options.memo.get(key, lambda: resolved(kept, moving, context))
        except InstallerError as error:
            raise DiagnosticError(_conflict(error, by)) from None

    if inputs.locks_python:
        with inputs.collecting():
            texts = [text for each in required for text in _requirements(each)]
            inputs.python = pin(PYPI, [*own_requirements(), *texts], pins.python, required)
    for text in sorted({each.text for each in run}):
        spec, by = PackageSpec.parse(text), [each for each in run if each.text == text]
        alike = (each for known, each in pins.programs.items() if _is_same_package(known, spec))
        # Pins for another range are only a start for resolving, and must never run as they are.
        earlier = pins.programs.get(text) or (next(alike, None) if inputs.options.resolve else None)
        with inputs.collecting(by[0].origin):
            inputs.programs[text] = pin(spec.registry, [spec.requirement], earlier, by)


def resolved(wanted: Environment, upgrade: Sequence[str], context: Context) -> Environment:
    """Resolve an environment's requirements, keeping to its packages as far as they fit."""
    from . import npm, pypi

    registry, requirements = wanted.registry, wanted.requirements
    what = requirements[0] if len(requirements) == 1 else "the Python packages"
    context.listener.progress("Resolving", what)
    resolve = npm.resolve if registry == NPM else pypi.resolve
    return Environment.of(
        registry, requirements, resolve(requirements, wanted.packages, upgrade, context)
    )


def newest(registry: str, names: Sequence[str], context: Context) -> dict[str, str]:
    """The highest version of each package, whatever others require of it."""
    from . import npm, pypi

    return (npm.newest if registry == NPM else pypi.newest)(names, context)


def name_in(requirement: str) -> str:
    """Of a requirement for either registry."""
    found = re.match(r"@?[\w./-]+", requirement.strip())
    return found[0] if found else requirement


def indexes_key(registry: str, context: Context) -> Hashable:
    """Profiles may share what a registry answers only if the same files choose their indexes."""
    from .npm import nearest_npmrc
    from .pip_settings import uv_project_files

    find_settings = nearest_npmrc if registry == NPM else uv_project_files
    return registry, find_settings(context.folder)


@cache
def own_requirements(extra: str = "") -> list[str]:
    """Those of tackroom itself, or of one of its extras."""
    found = []
    for requirement in map(Requirement, metadata.requires("tackroom") or ()):
        of_extra = re.search(r'extra == "([^"]*)"', str(requirement.marker))
        if (of_extra[1] if of_extra else "") == extra and requirement.name != "tackroom":
            requirement.marker = None if of_extra else requirement.marker
            found.append(_spelled(requirement))
    return found


def _requirements(asked: Asked) -> Iterator[str]:
    requirement = Requirement(asked.text)
    if requirement.url:
        message = f"{asked.by} requires {requirement.name} by its address, and no lock holds one"
        hint = "publish its wheel to an index, or put it in a `find-links` folder"
        raise DiagnosticError(Diagnostic("UNLOCKABLE", message, asked.origin, hint))
    if normal_name(requirement.name) != "tackroom":
        yield _spelled(requirement)
        return
    for extra in requirement.extras:
        yield from own_requirements(extra)


def _spelled(requirement: Requirement) -> str:
    requirement.name = normal_name(requirement.name)
    return str(requirement)


def _is_same_package(text: str, spec: PackageSpec) -> bool:
    try:
        return PackageSpec.parse(text)[:2] == spec[:2]
    except ValueError:
        return False


def _conflict(error: TackroomError, asked: Sequence[Asked]) -> Diagnostic:
    """The installer's own words, at the lines that ask for the packages that it names."""
    words = set(map(normal_name, re.findall(r"[\w.-]*\w", error.message)))

    def is_named(each: Asked) -> bool:
        return normal_name(name_in(each.text)) in words

    named = [*filter(is_named, asked)] or list(asked)
    related = [Related(f"{each.by} asks for {each.text}", each.origin) for each in named[:10]]
    message = f"the packages cannot be resolved:\n{error.message}"
    hint = "change one of those requirements, or check your index settings; only wheels count"
    origin = named[0].origin if named else None
    return Diagnostic("UNRESOLVABLE", message, origin, hint, related)
