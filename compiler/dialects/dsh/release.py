"""Where releases of dsh differ in how they compose."""

import re
from typing import NamedTuple


class Release(NamedTuple):
    """`version` is "unknown" if no installation was found. The oldest rules apply then."""

    version: str

    def _from(self, *first: int) -> bool:
        return tuple(map(int, re.findall(r"\d+", self.version)[:3])) >= first

    @property
    def is_first(self) -> bool:
        """It is a 0.1.0, whose way of finding packages is known to the last detail."""
        return self._from(0, 1, 0) and not self._from(0, 1, 1)

    @property
    def resolves_relative_names(self) -> bool:
        """An inserted name that starts with `./` or `../` becomes a file URL."""
        return self._from(0, 1, 2)

    @property
    def resolves_absolute_names(self) -> bool:
        return self._from(0, 1, 5)

    @property
    def skips_bad_bundles(self) -> bool:
        """It also takes several patch files, checks peers, and refuses a string `insert`."""
        return self._from(0, 1, 7)

    @property
    def is_strict(self) -> bool:
        """It reads YAML's core schema, checks row fields and indexes a replaced group's rows."""
        return self._from(0, 2, 2)
