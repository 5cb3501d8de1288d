"""Which versions a remote source has."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from tackroom.runtime.errors import TackroomError

from ..model.references import Reference
from ..model.source_kinds import Git, Oci
from ..model.sources import Remote
from ..model.versions import fits, version_of_tag, versions_of_tags
from ..reading.credentials import public_url
from ..reading.sources import place_of
from .fetch import note_path, place_on_machine
from .files import write_atomically
from .options import Options
from .previous import PreviousLock

_MOST_SHOWN = 8


def versions_at(source: Remote, root: Path, options: Options) -> dict[str, str]:
    """Each version with its tag, the highest first. Offline, they are those that were last seen."""
    whole = place_of(source).with_inner_folder("")
    key = ("tags", whole, place_on_machine(source, root))
    tags = options.memo.get(key, lambda: _tags(source, root, options))
    return versions_of_tags(tags, source.inner_folder)


def fitting_tags(
    source: Remote, ranges: Sequence[str], root: Path, options: Options, previous: PreviousLock
) -> Iterator[str]:
    """The locked tag, unless it is to move, and then the others from the highest down.

    Only those others need the network.
    """
    locked = locked_tag(source, options, previous)
    version = version_of_tag(locked, source.inner_folder)
    if locked and version and fits(version, ranges):
        yield locked
    for version, tag in versions_at(source, root, options).items():
        if tag != locked and fits(version, ranges, is_offered=True):
            yield tag


def locked_tag(source: Remote, options: Options, previous: PreviousLock) -> str | None:
    for part in previous.pinned():
        if isinstance(part.source, Remote) and place_of(part.source) == place_of(source):
            return None if {"*", part.name} & set(options.upgrade) else part.source.tag
    return None


def no_version(source: Remote, root: Path, options: Options) -> TackroomError:
    """For a source whose range admits none of its tags."""
    message = f"no tag of {public_url(source.address)} fits {source.range!r}"
    return TackroomError("NO_VERSION", message, offered(source, root, options))


def offered(source: Remote, root: Path, options: Options) -> str:
    if not (versions := list(versions_at(source, root, options))):
        return "it has no tag such as v1.2.0: ask its publisher for one, or name a revision"
    more = ", ..." if len(versions) > _MOST_SHOWN else ""
    return f"it has {', '.join(versions[:_MOST_SHOWN])}{more}"


def _tags(source: Remote, root: Path, options: Options) -> list[str]:
    label = public_url(source.address)
    note = note_path(place_of(source).with_inner_folder(""), options).with_suffix(".tags")
    if options.offline:
        with contextlib.suppress(OSError, ValueError):
            return list(json.loads(note.read_bytes()))
        message = f"the versions of {label} are not in the store"
        raise TackroomError("OFFLINE", message, "run once without --offline")
    match source:
        case Git():
            from .git import list_tags

            tags = list_tags(place_on_machine(source, root))
        case Oci():
            from .oci.registry import Registry

            with Registry(Reference.parse(source.address), options) as registry:
                tags = registry.tags()
        case _:
            tags = []
    with contextlib.suppress(OSError):  # The home may be read-only.
        write_atomically(note, json.dumps(tags).encode())
    return tags
