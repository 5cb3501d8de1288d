"""Compares locked Python packages with what this process has, and with what is asked of them."""

from collections.abc import Iterable
from importlib import metadata

from packaging.requirements import Requirement

from tackroom.runtime.errors import TackroomError

from ...model.packages import Environment, normal_name
from .pins import own_requirements
from .pypi import requirement_of


def versions_here(environment: Environment) -> dict[str, str]:
    """The version of each package whose marker holds on this machine."""
    return {
        each.name: each.version for each in environment.packages if _holds(requirement_of(each))
    }


def differences(environment: Environment) -> list[str]:
    found = []
    for name, locked in versions_here(environment).items():
        present = installed_version(name)
        if not present or not Requirement(f"{name}=={locked}").specifier.contains(present, True):
            found.append(f"{name} is {present or 'missing'}, and {locked} is locked")
    return found


def installed_version(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def check_sufficient(environment: Environment, required: Iterable[str]) -> None:
    """Raise unless the packages meet these requirements of plugins, and this tackroom's own."""
    versions = versions_here(environment)

    def unmet(texts: Iterable[str]) -> str:
        def is_met(wanted: Requirement) -> bool:
            version = versions.get(normal_name(wanted.name))
            return version is not None and wanted.specifier.contains(version, prereleases=True)

        asked = (each for each in map(Requirement, texts) if normal_name(each.name) != "tackroom")
        return ", ".join(str(each) for each in asked if _holds(each) and not is_met(each))

    if lacking := unmet(required):
        message = f"the locked packages do not include {lacking}, which an enabled plugin needs"
        raise TackroomError("LOCK_DRIFT", message, "run `tackroom lock` with that plugin enabled")
    if lacking := unmet(own_requirements()):
        message = f"the locked packages do not include {lacking}, which this tackroom needs"
        hint = "run `tackroom lock`, or install the tackroom that made the lock"
        raise TackroomError("LOCK_DRIFT", message, hint)


def _holds(requirement: Requirement) -> bool:
    return not requirement.marker or requirement.marker.evaluate()
