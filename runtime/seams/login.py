"""The host's service `login`, through which `tackroom login` reaches a row's account."""

from typing import Protocol

from ..kernel.scope import Scope

__all__ = ["Account", "Login"]


class Account(Protocol):
    """A user's standing with a service. Both methods raise `TackroomError` to say what failed."""

    async def log_in(self) -> None:
        """Lead the user through it, on stderr or in a browser, and keep what it grants."""

    async def log_out(self) -> bool:
        """Forget what was granted, and say whether there was anything."""


class Login(Protocol):
    """Require it as `optional`. It is there only while the user logs in to that row, or out."""

    def offer(self, scope: Scope, account: Account) -> None:
        """Call this as the row loads, in place of starting its usual work."""
