"""Delta debugging for trials that are dear, among mixtures of which some cannot be tried."""

import itertools
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Generic, TypeVar

T = TypeVar("T")
_MOST_PAIRED = 20  # Among more changes that do not compile alone, pairs are not looked for.


class Search(Generic[T]):
    """None of the changes passes, and all of them fail. `fails` gives None if it cannot tell.

    Both functions are asked about one set many times, so they should remember their answers.
    """

    def __init__(
        self,
        compiles: Callable[[frozenset[T]], bool],
        fails: Callable[[frozenset[T]], Awaitable[bool | None]],
    ) -> None:
        self._compiles, self._fails = compiles, fails

    async def culprits(self, changes: Sequence[T]) -> list[T]:
        """A set that fails, and would not without any one of its changes.

        Halving finds the change with which a growing prefix starts to fail. While those found do
        not fail by themselves, the next is looked for among the changes before it.
        """
        suspects = list(self._steps(changes))
        found: list[T] = []
        while suspects and not (found and await self._fails(frozenset(found))):
            low, high = await self._boundary(found, suspects)
            found += itertools.chain(*suspects[low:high])
            suspects = suspects[:low]
            found += await self._needed(found, list(itertools.chain(*suspects)))
        smallest = await _shrunk(found, self._fails)
        return [change for change in changes if change in smallest]

    def _steps(self, changes: Sequence[T]) -> Iterator[Sequence[T]]:
        """Put the changes in an order in which every prefix compiles, singly where they can."""
        made: frozenset[T] = frozenset()
        waiting, size = list(changes), 1
        while waiting and (size == 1 or (size == 2 and len(waiting) <= _MOST_PAIRED)):
            before = made
            for step in itertools.combinations(waiting, size):
                if made.isdisjoint(step) and self._compiles(made.union(step)):
                    made = made.union(step)
                    yield step
            waiting = [change for change in waiting if change not in made]
            size = size + 1 if made == before else 1
        if waiting:
            yield waiting

    async def _boundary(self, found: list[T], steps: Sequence[Sequence[T]]) -> tuple[int, int]:
        """The longest prefix known to pass with `found`, and the shortest known to fail."""
        low, high, untold = 0, len(steps), set()
        while untried := [size for size in range(low + 1, high) if size not in untold]:
            size = untried[len(untried) // 2]
            verdict = await self._fails(frozenset(itertools.chain(found, *steps[:size])))
            if verdict is None:
                untold.add(size)
            elif verdict:
                high = size
            else:
                low = size
        return low, high

    async def _needed(self, found: list[T], others: list[T]) -> list[T]:
        """Those without which `found` does not compile. Finding them takes no trial."""

        async def compiles(more: frozenset[T]) -> bool:
            return self._compiles(more.union(found))

        if self._compiles(frozenset(found)):
            return []
        return await _shrunk([each for each in others if each not in found], compiles)


async def _shrunk(
    items: list[T], holds: Callable[[frozenset[T]], Awaitable[bool | None]]
) -> list[T]:
    """Take out ever smaller runs of items, for as long as something `holds` of the rest."""
    size = len(items) // 2
    while size:
        start, before = 0, len(items)
        while start < len(items):
            rest = items[:start] + items[start + size :]
            if rest and await holds(frozenset(rest)):
                items = rest
            else:
                start += size
        if size > 1 or len(items) == before:  # One removal may allow another.
            size //= 2
    return items
