"""Work that is done once, and shared."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class Memo:
    """Lets the profiles of one run read what they share only once. Make a new one for each run."""

    def __init__(self) -> None:
        self._made: dict[Hashable, Any] = {}

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._made:
            self._made[key] = make()
        made: T = self._made[key]
        return made

    def lasting(self) -> "Memo":
        """This one or, if it keeps nothing, a new one."""
        return self


class _NoMemo(Memo):
    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        return make()

    def lasting(self) -> Memo:
        return Memo()


NO_MEMO: Memo = _NoMemo()
