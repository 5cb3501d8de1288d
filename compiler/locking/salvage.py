"""What a compile takes from the lock that a profile has already, even if that is damaged."""

import contextlib
import functools
import json
import posixpath
import re
from collections.abc import Iterable, Iterator
from typing import Any

from tackroom.runtime.values import canonical, sha256

from ..model.lock import Fetched, LockedPolicy
from ..model.packages import Environment
from ..sources.previous import Pins
from .document import record_of
from .lockfile import as_text

_CONFLICT = re.compile(
    r"^<{7}[^\n]*\n(?P<ours>.*?)(?:^\|{7}.*?)?^={7}\n(?P<theirs>.*?)^>{7}[^\n]*\n", re.M | re.S
)
_POLICY = re.compile(r'^  "policy": (?=\{)', re.M)


class Salvage:
    """In a merge conflict both sides count, and ours comes first. None is an absent lock."""

    def __init__(self, data: bytes | None) -> None:
        self._exists = data is not None
        self._sides: list[dict[str, Any]] = []
        text = as_text(data or b"")
        sides = (r"\g<ours>", r"\g<theirs>") if "<<<<<<<" in text else ("",)
        for side in sides:
            with contextlib.suppress(ValueError, RecursionError):
                document = json.loads(_CONFLICT.sub(side, text) if side else text)
                self._sides += [document] if isinstance(document, dict) else []
        if not self._sides and (start := _POLICY.search(text)):  # The damage may lie elsewhere.
            with contextlib.suppress(ValueError, RecursionError):
                self._sides.append({"policy": json.JSONDecoder().raw_decode(text, start.end())[0]})

    def pinned(self) -> Iterator[Fetched]:
        """Each bundle, ancestor and included policy that has a digest."""
        for fields in (*self._items("bundles"), *self._items("ancestors"), *self._stated()):
            with contextlib.suppress(ValueError, KeyError, TypeError):
                name = fields.get("name") or posixpath.basename(fields["file"])
                found = {"name": name, "source": fields["source"], "digest": fields["digest"]}
                yield record_of(found, Fetched)

    def is_bundle(self, part: Fetched) -> bool:
        return any(fields.get("digest") == part.digest for fields in self._items("bundles"))

    def given_policy(self) -> LockedPolicy | None:
        """Its policy, if `--policy` files had a part in that."""
        for side in self._sides:
            if isinstance(policy := side.get("policy"), dict) and policy.get("files"):
                with contextlib.suppress(ValueError):
                    return record_of(policy, LockedPolicy)
        return None

    def is_policy_lost(self) -> bool:
        """Whether it is too damaged to say if `--policy` files had a part in its policy."""
        policies = [side.get("policy") for side in self._sides]
        had_none = any(isinstance(policy, dict) and not policy.get("files") for policy in policies)
        return self._exists and not had_none and not self.given_policy()

    def environments(self) -> Pins:
        """After a merge, the other side's pins stand wherever ours has none."""
        sides = [side for side in self._sides if "python" in side or "programs" in side]
        if not sides:
            return Pins()
        pythons: list[Environment] = []
        programs: dict[str, Environment] = {}
        for side in sides:
            with contextlib.suppress(ValueError):
                pythons += [record_of(side["python"], Environment)] if "python" in side else []
                programs = record_of(side.get("programs", {}), dict[str, Environment]) | programs
        body = {key: value for key, value in sides[0].items() if key != "digest"}
        is_sound = len(self._sides) == 1 and sha256(canonical(body)) == sides[0].get("digest")
        return Pins(functools.reduce(_filled, pythons) if pythons else None, programs, is_sound)

    def tackroom_versions(self) -> set[str]:
        """The versions of tackroom that supplied its shipped bundles."""
        sources = [fields.get("source") for fields in self._items("bundles")]
        return {str(s["tackroom"]) for s in sources if isinstance(s, dict) and "tackroom" in s}

    def _stated(self) -> Iterator[dict[str, Any]]:
        return _mappings([side.get("policy") for side in self._sides], "stated")

    def _items(self, key: str) -> Iterator[dict[str, Any]]:
        return _mappings(self._sides, key)


def _mappings(holders: Iterable[object], key: str) -> Iterator[dict[str, Any]]:
    for holder in holders:
        items = holder.get(key) if isinstance(holder, dict) else None
        if isinstance(items, list):
            yield from (item for item in items if isinstance(item, dict))


def _filled(ours: Environment, theirs: Environment) -> Environment:
    names = {package.name for package in ours.packages}
    others = [package for package in theirs.packages if package.name not in names]
    return Environment.of(ours.registry, ours.requirements, [*ours.packages, *others])
