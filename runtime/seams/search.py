"""The service `search`: a web search engine, behind the tool `web_search`."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

__all__ = ["Hit", "Search"]


class Hit(NamedTuple):
    url: str
    title: str
    snippet: str


class Search(Protocol):
    @property
    def host(self) -> str:
        """The host that queries go to. They need approval unless the profile allows it."""

    async def search(self, query: str, limit: int) -> Sequence[Hit]:
        """Give at most `limit` hits, best first. The caller cancels a search that takes too long.

        A fault is a `TackroomError`, whose text the model sees, so it holds no credential.
        """
