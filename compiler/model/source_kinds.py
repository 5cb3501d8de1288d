"""The kinds of source. A new one goes here, in `reading/sources.py` and in `sources/`."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from .sources import OCI, Remote, Source


class Named(NamedTuple):
    """A bare name in `bundles`. Finding it shows whether it is `Shipped` or `Installed`."""

    name: str


@dataclass(frozen=True, eq=False, repr=False)
class Shipped(Source):
    """`tackroom` is the version that supplied it."""

    tackroom: str

    def describe(self) -> str:
        return self.release

    @property
    def release(self) -> str:
        return f"tackroom {self.tackroom}"

    @property
    def is_shipped(self) -> bool:
        return True


@dataclass(frozen=True, eq=False, repr=False)
class Installed(Source):
    """A Python package offers it, through an entry point."""

    package: str
    version: str

    def describe(self) -> str:
        return self.release

    @property
    def release(self) -> str:
        return f"{self.package} {self.version}"


@dataclass(frozen=True, eq=False, repr=False)
class Local(Source):
    """A folder, named from the profile."""

    path: str

    def describe(self) -> str:
        return self.path

    @property
    def folder(self) -> str:
        return self.path


@dataclass(frozen=True, eq=False, repr=False)
class Git(Remote):
    """A repository. `rev` is by default `HEAD`, or the highest tag within `version`."""

    git: str
    rev: str | None = None
    subdir: str | None = None
    commit: str | None = None
    version: str | None = None

    def describe(self) -> str:
        return f"{self.git} at {self.commit[:12]}" if self.commit else self.git

    @property
    def address(self) -> str:
        return self.git

    @property
    def pin(self) -> str | None:
        return self.commit

    def with_pin(self, pin: str | None) -> Self:
        return replace(self, commit=pin)

    def with_address(self, address: str) -> Self:
        return replace(self, git=address)

    @property
    def inner_folder(self) -> str:
        return self.subdir or ""

    def with_inner_folder(self, folder: str) -> Self:
        return replace(self, subdir=folder or None)

    @property
    def tag(self) -> str | None:
        return self.rev

    @property
    def range(self) -> str | None:
        return self.version

    def at_tag(self, tag: str | None) -> Self:
        return replace(self, rev=tag, version=None, commit=None)

    def with_range(self, versions: str) -> Self:
        return replace(self, rev=None, version=versions, commit=None)


@dataclass(frozen=True, eq=False, repr=False)
class Url(Remote):
    """A tar archive."""

    url: str
    subdir: str | None = None
    sha256: str | None = None

    def describe(self) -> str:
        return f"{self.url} ({self.sha256[:12]})" if self.sha256 else self.url

    @property
    def address(self) -> str:
        return self.url

    @property
    def pin(self) -> str | None:
        return self.sha256

    def with_pin(self, pin: str | None) -> Self:
        return replace(self, sha256=pin)

    def with_address(self, address: str) -> Self:
        return replace(self, url=address)

    @property
    def inner_folder(self) -> str:
        return self.subdir or ""

    def with_inner_folder(self, folder: str) -> Self:
        return replace(self, subdir=folder or None)


@dataclass(frozen=True, eq=False, repr=False)
class Oci(Remote):
    """`HOST/REPO` in a registry. `tag` is by default `latest`, or the highest within `version`."""

    oci: str
    tag: str | None = None
    subdir: str | None = None
    digest: str | None = None
    version: str | None = None

    def describe(self) -> str:
        named = f"{self.address}:{self.tag}" if self.tag else self.address
        return f"{named} ({self.digest.removeprefix('sha256:')[:12]})" if self.digest else named

    @property
    def address(self) -> str:
        return OCI + self.oci

    @property
    def pin(self) -> str | None:
        return self.digest

    def with_pin(self, pin: str | None) -> Self:
        return replace(self, digest=pin)

    def with_address(self, address: str) -> Self:
        return replace(self, oci=address.removeprefix(OCI))

    @property
    def inner_folder(self) -> str:
        return self.subdir or ""

    def with_inner_folder(self, folder: str) -> Self:
        return replace(self, subdir=folder or None)

    @property
    def range(self) -> str | None:
        return self.version

    def at_tag(self, tag: str | None) -> Self:
        return replace(self, tag=tag, version=None, digest=None)

    def with_range(self, versions: str) -> Self:
        return replace(self, tag=None, version=versions, digest=None)


@dataclass(frozen=True, eq=False, repr=False)
class Foreign(Source):
    """Code that another tool installs, such as `npm`. The lock has its digest, but no copy."""

    kind: str
    detail: str

    def describe(self) -> str:
        return f"{self.kind} {self.detail}"

    def to_json(self) -> dict[str, str]:
        return {self.kind: self.detail}

    @property
    def is_kept(self) -> bool:
        return False


Wanted = Named | Local | Remote  # What an item of `bundles` asks for.
