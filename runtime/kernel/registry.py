"""Named registrations that follow scopes: agent, then preset, then global."""

from typing import Generic, TypeVar

from ..errors import TackroomError
from .scope import Effect, Placed, Scope

T = TypeVar("T")


class Registry(Generic[T]):
    """Holds values of one `kind`, such as "tool", for a service that others register with."""

    def __init__(self, kind: str) -> None:
        self._kind = kind
        self._paths: dict[tuple[object, ...], dict[str, Placed[T]]] = {}

    def add(self, scope: Scope, name: str, value: T) -> Effect:
        """Register a value for the life of `scope`. A clash within one scope is an error."""
        if taken := self._paths.get(scope.path, {}).get(name):
            message = f"row {taken.scope.row.id!r} already has a {self._kind} named {name!r}"
            raise TackroomError("DUPLICATE_NAME", message, "rename one, or disable its row")

        def remove() -> None:
            del self._paths[scope.path][name]
            if not self._paths[scope.path]:
                del self._paths[scope.path]

        effect = scope.effect(remove)
        self._paths.setdefault(scope.path, {})[name] = Placed(scope, value)
        return effect

    def visible(self, scope: Scope) -> dict[str, Placed[T]]:
        """What `scope` sees, sorted by name. The nearest registration of a name wins."""
        found: dict[str, Placed[T]] = {}
        for depth in range(len(scope.path) + 1):
            found.update(self._paths.get(scope.path[:depth], ()))
        return dict(sorted(found.items()))
