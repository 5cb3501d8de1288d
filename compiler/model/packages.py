"""Packages from PyPI and npm: as a config asks for one, and as a lock holds them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from tackroom.runtime.values import JsonObject, canonical, sha256

PYPI, NPM = "pypi", "npm"
_SPECS = {
    PYPI: re.compile(r"([A-Za-z0-9][\w.-]*)(\[[\w., -]*\])?\s*(?:@(?=\d)|(?=[<>=!~]|$))(.*)", re.A),
    NPM: re.compile(r"((?:@\w[\w.~-]*/)?\w[\w.~-]*)()(?:@([\w ^~<>=|*.+-]+))?", re.A),
}


class PackageSpec(NamedTuple):
    """`pypi:NAME`, as in `pypi:tool[cli]>=1,<2`; or `npm:NAME`, as in `npm:@scope/tool@^1`."""

    registry: str
    name: str
    extras: str
    range: str

    @classmethod
    def parse(cls, text: str) -> "PackageSpec":
        """Raises `ValueError`."""
        registry, _, rest = text.strip().partition(":")
        if registry not in _SPECS or not (found := _SPECS[registry].fullmatch(rest.strip())):
            raise ValueError(text)
        name, extras, wanted = (part or "" for part in found.groups())
        if registry == NPM:
            if wanted.startswith("."):  # npm would take it for a folder.
                raise ValueError(text)
            return cls(NPM, name, "", wanted or "*")
        from packaging.specifiers import SpecifierSet

        wanted = f"=={wanted}" if wanted[:1].isdigit() else wanted
        return cls(PYPI, normal_name(name), extras, str(SpecifierSet(wanted)))

    @property
    def requirement(self) -> str:
        return self.name + ("@" if self.registry == NPM else self.extras) + self.range


def normal_name(name: str) -> str:
    """A Python package's name, as PyPI compares them."""
    return re.sub(r"[-_.]+", "-", name).lower()


class LockedPackage(NamedTuple):
    """A Python package holds where its `marker` does. One from npm has a `path` and `details`."""

    name: str
    version: str
    hashes: tuple[str, ...]
    marker: str = ""
    path: str = ""
    details: JsonObject = {}


class Environment(NamedTuple):
    """Some requirements, and all the packages that meet them. `digest` is that of the packages."""

    registry: str
    requirements: tuple[str, ...]
    digest: str
    packages: tuple[LockedPackage, ...]

    @classmethod
    def of(
        cls, registry: str, requirements: Iterable[str], packages: Iterable[LockedPackage]
    ) -> "Environment":
        listed = tuple(packages)
        return cls(registry, tuple(requirements), sha256(canonical(listed)), listed)
