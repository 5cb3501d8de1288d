"""The service `spill`, which keeps text that is too long to show the model."""

from typing import BinaryIO, Protocol

__all__ = ["Spill"]


class Spill(Protocol):
    """Tool results are shortened without being asked. Spill files outlive the process."""

    max_bytes: int

    async def shorten(self, text: str) -> str:
        """Save a text over `max_bytes`, and give its head, its tail and the file's path.

        A text that fits, or that cannot be saved, comes back as it is.
        """

    def create(self) -> BinaryIO:
        """Open a new private file, for output too big to hold. Its `name` is its path.

        This blocks, and may raise `OSError`. The caller closes the file.
        """
