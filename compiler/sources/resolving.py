"""Chooses one version of each bundle that is listed or needed, with resolvelib."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from resolvelib import AbstractProvider, BaseReporter, ResolutionImpossible, Resolver
from resolvelib.resolvers import ResolutionTooDeep

from tackroom.runtime.errors import TackroomError

from ..model.diagnostics import Diagnostic, DiagnosticError, Related, suggest
from ..model.source_kinds import Named, Wanted
from ..model.sources import Remote
from ..model.versions import fits
from ..reading.sources import as_locked
from .bundles import named_bundles
from .inputs import Inputs
from .places import is_shipped_bundle
from .site import Site
from .tags import offered
from .wishes import Offer, Wish, find_offer, identity, place

_MOST_ROUNDS = 2000


class _Absent(NamedTuple):
    """Stands for a bundle that is needed by name alone, until someone gives its source."""

    name: str


_Candidate = Offer | _Absent


def choose_versions(
    inputs: Inputs, root: Path, listed: Sequence[Wish], found: Mapping[str, Offer]
) -> dict[str, Offer]:
    """`found` has a bundle for each name that is `listed`. Raises `DiagnosticError`."""
    provider = _Provider(inputs, root, listed, found)
    try:
        result = Resolver(provider, BaseReporter()).resolve(listed, _MOST_ROUNDS)
    except ResolutionImpossible as error:
        asked = {cause.requirement: cause.parent for cause in error.causes}
        raise DiagnosticError(*provider.conflicts(asked)) from None
    except ResolutionTooDeep:
        message = "no versions of the bundles fit together, of the many that were tried"
        raise TackroomError("VERSION_CONFLICT", message, "narrow their ranges") from None
    absent = [name for name, each in result.mapping.items() if isinstance(each, _Absent)]
    if absent:
        wishes = (next(iter(result.criteria[name].iter_requirement())) for name in absent)
        raise DiagnosticError(*map(_unknown, wishes))
    return {name: each for name, each in result.mapping.items() if isinstance(each, Offer)}


class _Provider(AbstractProvider[Wish, _Candidate, str]):
    def __init__(
        self, inputs: Inputs, root: Path, listed: Sequence[Wish], found: Mapping[str, Offer]
    ) -> None:
        self._inputs, self._root, self._found = inputs, root, found
        self._listed = {wish.name: wish for wish in listed}
        self._offers: dict[Hashable, Offer] = {}
        self._met: dict[str, int] = {}

    def identify(self, requirement_or_candidate: Wish | _Candidate) -> str:
        self._met.setdefault(requirement_or_candidate.name, len(self._met))
        return requirement_or_candidate.name

    def get_preference(self, identifier: str, *_: Any, **__: Any) -> tuple[bool, int]:
        """What comes first gets its way: a bundle that is to move, and then the earlier."""
        return identifier not in self._inputs.options.upgrade, self._met[identifier]

    def find_matches(
        self,
        identifier: str,
        requirements: Mapping[str, Iterator[Wish]],
        incompatibilities: Mapping[str, Iterator[_Candidate]],
    ) -> Callable[[], Iterator[_Candidate]]:
        wishes, ruled_out = list(requirements[identifier]), list(incompatibilities[identifier])

        def matches() -> Iterator[_Candidate]:
            """Each is fetched only once those before it have been refused."""
            for candidate in self._candidates(identifier, wishes):
                is_wanted = all(self.is_satisfied_by(wish, candidate) for wish in wishes)
                if is_wanted and candidate not in ruled_out:
                    yield candidate

        return matches

    def is_satisfied_by(self, requirement: Wish, candidate: _Candidate) -> bool:
        wanted = None if requirement.name in self._listed else requirement.wanted
        if isinstance(candidate, _Absent):
            return wanted is None
        is_from_there = wanted is None or _gives(wanted, candidate.wanted, self._root)
        return is_from_there and fits(candidate.version, [requirement.range])

    def get_dependencies(self, candidate: _Candidate) -> list[Wish]:
        if isinstance(candidate, _Absent):
            return []
        return list(candidate.needs(self._inputs, self._root))

    def conflicts(self, asked: Mapping[Wish, _Candidate | None]) -> Iterator[Diagnostic]:
        """`asked` has each wish that could not be met, with the bundle that has it."""
        for name in dict.fromkeys(wish.name for wish in asked):
            wishes = [wish for wish in asked if wish.name == name]
            related = [Related(_asking(wish, asked[wish]), wish.origin) for wish in wishes]
            places = {place(wish.wanted, self._root) for wish in wishes if wish.wanted}
            if len(places) > 1 and name not in self._listed:
                message = f"the bundle {name!r} is needed from different sources"
                hint = "list the one that you trust under `bundles`: the profile's own entry wins"
            else:
                message = f"no version of the bundle {name!r} fits all who ask for it"
                hint = f"{self._available(name, wishes)}; change a range, or update who asks"
            yield Diagnostic("VERSION_CONFLICT", message, wishes[0].origin, hint, related)

    def _available(self, name: str, wishes: Sequence[Wish]) -> str:
        wish, wanted = self._source(name, wishes)
        if isinstance(wanted, Remote) and wanted.range:
            return offered(wanted, self._root, self._inputs.options)
        offer = self._found.get(name) or self._offer(wish, wanted)
        return f"{offer.bundle.source.describe()} has {offer.version}"

    def _source(self, name: str, wishes: Sequence[Wish]) -> tuple[Wish, Wanted]:
        """The wish that says where a bundle comes from, and that source."""
        if listed := self._listed.get(name):
            return listed, listed.wanted or Named(name)
        exact = (w for w in wishes if isinstance(w.wanted, Remote) and w.wanted.tag)
        wish = next(exact, None) or next((w for w in wishes if w.wanted), wishes[0])
        wanted, ranges = wish.wanted or Named(name), [w.range for w in wishes if w.range]
        if isinstance(wanted, Remote) and ranges and not wanted.tag:
            wanted = wanted.with_range(",".join(ranges))
        return wish, wanted

    def _candidates(self, name: str, wishes: Sequence[Wish]) -> Iterable[_Candidate]:
        wish, wanted = self._source(name, wishes)
        if isinstance(wanted, Remote) and wanted.range:
            ranges = [each.range for each in wishes]
            with self._inputs.locating(wish.origin):
                for tag in self._inputs.fitting_tags(wanted, ranges, self._root, wish.origin):
                    yield self._offer(wish, wanted.at_tag(tag), is_by_tag=True)
        elif name in self._found:
            yield self._found[name]
        elif isinstance(wanted, Named) and not (is_shipped_bundle(name) or name in named_bundles()):
            yield _Absent(name)
        else:
            yield self._offer(wish, wanted)

    def _offer(self, wish: Wish, wanted: Wanted, *, is_by_tag: bool = False) -> Offer:
        key = (identity(wanted, self._root), is_by_tag)
        with self._inputs.locating(wish.origin):
            if key not in self._offers:
                here = Site.local(self._root, self._root)
                found = find_offer(self._inputs, here, wanted, wish.origin)
                self._offers[key] = Offer(found.read, found.wanted, is_by_tag=is_by_tag)
            if (offer := self._offers[key]).name != wish.name:
                source = offer.bundle.source.describe()
                message = f"{source} holds the bundle {offer.name!r}, and not {wish.name!r}"
                raise TackroomError("NAME_MISMATCH", message, "correct the name or the source")
        return offer


def _gives(wanted: Wanted, found: Wanted, root: Path) -> bool:
    """Whether what was found lies where it was wanted, and at any revision that was named."""
    if place(wanted, root) != place(found, root):
        return False
    if isinstance(wanted, Remote) and isinstance(found, Remote):
        return wanted.tag in (None, found.tag) and wanted.pin in (None, found.pin)
    return True


def _asking(wish: Wish, author: _Candidate | None) -> str:
    who = f"{author.name} {author.version} needs" if isinstance(author, Offer) else None
    words = [who or f"{wish.by} lists", wish.name, wish.range]
    if wish.wanted and not isinstance(wish.wanted, Named):
        words.append(f"from {as_locked(wish.wanted).describe()}")
    if isinstance(wish.wanted, Remote) and wish.wanted.tag:
        words.append(f"at {wish.wanted.tag}")
    return " ".join(filter(None, words))


def _unknown(wish: Wish) -> Diagnostic:
    author = wish.by.removeprefix("bundle:")
    message = f"{author} needs the bundle {wish.name!r}, which is not listed, shipped or installed"
    otherwise = "list it with `tackroom bundle add SOURCE`, or install the package that provides it"
    hint = suggest(wish.name, named_bundles(), otherwise)
    return Diagnostic("UNKNOWN_BUNDLE", message, wish.origin, hint)
