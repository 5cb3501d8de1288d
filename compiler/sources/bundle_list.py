"""Adds the bundles that a profile and its ancestors list, each after those that it needs."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..model.diagnostics import Diagnostic, DiagnosticError, Related
from ..model.lock import Asker
from ..model.origins import Origin
from ..model.source_kinds import Named
from ..model.sources import Remote
from ..model.versions import parse_version
from ..reading.sources import Listed
from .ancestry import Ancestor
from .inputs import Followed, Inputs
from .site import Site
from .wishes import Offer, Wish, find_offer, identity, place


class _Listing(NamedTuple):
    wish: Wish
    offer: Offer


def add_bundles(
    inputs: Inputs, ancestors: Sequence[Ancestor], own: Sequence[Listed], site: Site
) -> None:
    """A bundle that several profiles list is added once, in the place that the first gives it."""
    root, listings = site.root, _Listings(inputs)
    for ancestor in ancestors:
        listings.add(ancestor.locked.layer, ancestor.profile.bundles, ancestor.site)
    inputs.listed = listings.add("profile", own, site)
    wishes = [each.wish for each in listings.all]
    offers, needs = _resolved(inputs, root, listings)
    inputs.complete &= listings.is_complete

    ordered = _in_order((wish.name for wish in wishes), needs)
    for name in ordered:
        inputs.add_bundle(offers[name].read)
        inputs.diagnostics += _check_tag(offers[name])
    wishes += [wish for name in ordered for wish in needs.get(name, ())]
    inputs.asked_at = {(wish.name, wish.by): wish.origin for wish in wishes}
    for name in ordered:
        askers = [Asker(wish.by, wish.range) for wish in wishes if wish.name == name]
        inputs.askers[name] = () if askers == [Asker("profile")] else tuple(askers)
        if isinstance(source := offers[name].wanted, Remote):
            ranges = [each.version for each in askers] if offers[name].is_by_tag else None
            inputs.followed[f"bundle:{name}"] = Followed(source, ranges)
    for locked in (ancestor.locked for ancestor in ancestors):
        family = [f"profile:{name}" for name in (*locked.extends, locked.name)]
        listed = [wish.name for layer in family for wish in wishes if wish.by == layer]
        theirs = _in_order(listed, _as_meant(needs, offers, listed, root))
        inputs.lineages[locked.layer] = (*(f"bundle:{name}" for name in theirs), *family)


class _Listings:
    """The items of `bundles`, each with the bundle that it would give by itself."""

    def __init__(self, inputs: Inputs) -> None:
        self.all: list[_Listing] = []
        self.first: dict[str, _Listing] = {}
        self.is_complete = True
        self._inputs = inputs
        self._inherited: dict[Hashable, Offer] = {}

    def add(self, layer: str, items: Sequence[Listed], site: Site) -> dict[int, str]:
        """Gives the bundles' names, by position."""
        names, found = {}, {}
        for index, (written, origin) in enumerate(items):
            with self._inputs.collecting(origin):
                wanted = site.follow(written)
                key = identity(wanted, site.root)
                offer = self._inherited.get(key) or find_offer(self._inputs, site, written, origin)
                versions = (wanted.range or "") if isinstance(wanted, Remote) else ""
                listing = _Listing(Wish(offer.name, versions, wanted, layer, origin), offer)
                first = self.first.setdefault(offer.name, listing)
                is_shared = key in self._inherited or _narrows(listing, first, site.root)
                if first is not listing and not is_shared:
                    raise DiagnosticError(_duplicate(first, origin))
                self.all.append(listing)
                names[index], found[key] = offer.name, offer
        self._inherited |= found
        self.is_complete &= len(names) == len(items)
        return names


def _duplicate(first: _Listing, origin: Origin) -> Diagnostic:
    message, hint = f"two bundles are named {first.wish.name!r}", "list it once, or rename one"
    if first.offer.read.is_setup:
        hint = "list it once, or give one of them another name: `name: other`, or `--name other`"
    related = [Related("the first", first.offer.bundle.origin)]
    return Diagnostic("DUPLICATE_BUNDLE", message, origin, hint, related)


def _narrows(later: _Listing, first: _Listing, root: Path) -> bool:
    """Whether a descendant adds a range of its own to an ancestor's."""
    is_same_place = place(later.offer.wanted, root) == place(first.offer.wanted, root)
    have_ranges = bool(later.wish.range and first.wish.range)
    return is_same_place and have_ranges and later.wish.by != first.wish.by


def _resolved(
    inputs: Inputs, root: Path, listings: _Listings
) -> tuple[dict[str, Offer], dict[str, list[Wish]]]:
    """Each bundle by name, and its needs. If those cannot be met, only what is listed."""
    found = {name: listing.offer for name, listing in listings.first.items()}
    is_plain = all(
        offer is found[wish.name] and not offer.bundle.needs for wish, offer in listings.all
    )
    if is_plain or not listings.is_complete:  # What could not be read may be what is needed.
        return found, {}
    from .resolving import choose_versions

    with inputs.collecting():
        offers = choose_versions(inputs, root, [each.wish for each in listings.all], found)
        needs = {name: list(offer.needs(inputs, root)) for name, offer in offers.items()}
        _in_order(found, needs)
        return offers, needs
    listings.is_complete = False
    return found, {}


def _in_order(names: Iterable[str], needs: Mapping[str, Sequence[Wish]]) -> list[str]:
    """Each name once, after all that it needs. Raises `DiagnosticError` for a cycle."""
    done: dict[str, None] = {}

    def visit(name: str, path: Sequence[Wish]) -> None:
        if name in done:
            return
        authors = [wish.by for wish in path]
        if f"bundle:{name}" in authors:
            raise DiagnosticError(_cycle(path[authors.index(f"bundle:{name}") :]))
        for wish in needs.get(name, ()):
            visit(wish.name, [*path, wish])
        done[name] = None

    for name in names:
        visit(name, ())
    return list(done)


def _cycle(wishes: Sequence[Wish]) -> Diagnostic:
    names = [wishes[-1].name, *(wish.name for wish in wishes)]
    related = [
        Related(f"{by} needs {w.name}", w.origin) for by, w in zip(names, wishes, strict=False)
    ]
    message = f"bundles need each other: {' -> '.join(names)}"
    hint = "remove one of those `needs`; a plugin's `requires` asks for a service in any order"
    return Diagnostic("NEEDS_CYCLE", message, wishes[-1].origin, hint, related)


def _as_meant(
    needs: Mapping[str, Sequence[Wish]],
    offers: Mapping[str, Offer],
    listed: Sequence[str],
    root: Path,
) -> dict[str, list[Wish]]:
    """The needs that are met from where an ancestor's own bundles would have them.

    A bundle that a descendant puts in the place of one is no part of what that ancestor seals.
    """

    def is_as_meant(wish: Wish) -> bool:
        meant = wish.wanted or Named(wish.name)
        return wish.name in listed or place(meant, root) == place(offers[wish.name].wanted, root)

    return {name: list(filter(is_as_meant, wishes)) for name, wishes in needs.items()}


def _check_tag(offer: Offer) -> Iterator[Diagnostic]:
    bundle = offer.bundle
    if (
        offer.is_by_tag
        and not offer.read.is_setup
        and parse_version(offer.version) != parse_version(bundle.version)
    ):
        message = f"{bundle.name} is tagged {offer.version}, but says that it is {bundle.version}"
        hint = "ranges go by the tag, and reports by bundle.yml; ask its publisher to align them"
        yield Diagnostic("VERSION_MISMATCH", message, bundle.origin, hint, severity="warning")
