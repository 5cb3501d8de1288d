"""What every source of a bundle can say of itself.

The command line, the reports and the lock know a source only by these two classes. The kinds
themselves are in `source_kinds`.
"""

import posixpath
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

OCI = "oci://"  # It starts an address in a registry.
CHOICES = ("plugin", "name", "prefix")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Source(ABC):
    """Where a bundle comes from. Its fields are its keys in `profile.yml` and in the lock.

    These three are for a set-up without `bundle.yml`: which `plugin` of a marketplace it is, the
    bundle's `name`, and a `prefix` for the ids of its rows.
    """

    plugin: str | None = None
    name: str | None = None
    prefix: str | None = None

    @abstractmethod
    def describe(self) -> str:
        """One line for a report."""

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))

    def __repr__(self) -> str:
        """It leaves out the fields, since an address may hold a password."""
        return f"<{type(self).__name__}>"

    def to_json(self) -> dict[str, str]:
        fields = sorted(vars(self).items(), key=lambda field: field[0] in CHOICES)
        return {key: str(text) for key, text in fields if text is not None}

    @property
    def choices(self) -> dict[str, str]:
        return {key: text for key, text in self.to_json().items() if key in CHOICES}

    def with_choices_of(self, other: "Source") -> Self:
        return replace(self, plugin=other.plugin, name=other.name, prefix=other.prefix)

    @property
    def folder(self) -> str | None:
        """Its folder, from the profile, if it is part of the working copy."""
        return None

    @property
    def address(self) -> str | None:
        """The URL that it is fetched from, which `allow.sources` must admit."""
        return None

    @property
    def release(self) -> str | None:
        """The Python package and version that bring it, as in `acme-tools 1.2.0`."""
        return None

    @property
    def is_shipped(self) -> bool:
        """Whether it comes with tackroom."""
        return False

    @property
    def is_kept(self) -> bool:
        """Whether its content goes into generations and archives."""
        return True


class Remote(Source):
    """A source that is fetched. Its `pin` makes every later fetch give the same content."""

    @property
    @abstractmethod
    def address(self) -> str: ...

    @property
    @abstractmethod
    def pin(self) -> str | None: ...

    @abstractmethod
    def with_pin(self, pin: str | None) -> Self: ...

    @abstractmethod
    def with_address(self, address: str) -> Self: ...

    @property
    @abstractmethod
    def inner_folder(self) -> str:
        """The folder that is taken from what is fetched. Empty for all of it."""

    @abstractmethod
    def with_inner_folder(self, folder: str) -> Self: ...

    # The rest is for a kind that has tags. A lock holds the tag that was chosen, and no range.

    @property
    def tag(self) -> str | None:
        """The tag, or other revision, that it names."""
        return None

    @property
    def range(self) -> str | None:
        """The versions among which its tag is to be chosen."""
        return None

    def at_tag(self, tag: str | None) -> Self:
        """It has that tag in the place of its own or of a range, and no pin."""
        return self

    def with_range(self, versions: str) -> Self:
        """It has that range in the place of a tag, and no pin."""
        return self


def path_in(folder: str, name: str) -> str:
    """Where a file of a local bundle lies. A JSON file may be a bundle by itself."""
    is_itself = name.endswith(".json") and posixpath.basename(folder) == name
    return folder if is_itself else posixpath.join(folder, name)
