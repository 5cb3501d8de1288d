"""An in-toto statement of where a build came from. It holds no time and no path of a machine."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import normalise
from tackroom.runtime.values import JsonObject, sha256

from ..model.lock import Lock, Snapshot
from ..model.sources import Remote, Source
from ..sources.git import git, resolve
from ..sources.places import LOCK, PROVENANCE_SUFFIX
from ..version import VERSION


def statement_path(path: Path) -> Path:
    return path.with_name(path.name + PROVENANCE_SUFFIX)


def statement(
    name: str,
    data: bytes,
    kind: str,
    lock: Lock,
    commit: str | None,
    more: Sequence[JsonObject] = (),
) -> bytes:
    """`commit` is the one that holds the lock. `more` are other inputs, such as an image's base."""
    profile = {"name": "profile", "digest": {"gitCommit": commit}}
    inputs = [{"name": LOCK, "digest": digest_set(lock.digest)}, *([profile] if commit else [])]
    document = {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [{"name": name, "digest": digest_set(sha256(data))}],
        "predicateType": "https://slsa.dev/provenance/v1",
        "predicate": {
            "buildDefinition": {
                "buildType": "urn:tackroom:build:v1",
                "externalParameters": {"name": lock.name, "version": lock.version, "format": kind},
                "resolvedDependencies": [*inputs, *_sources(lock, commit), *more],
            },
            "runDetails": {"builder": {"id": "urn:tackroom", "version": {"tackroom": VERSION}}},
        },
    }
    return json.dumps(document, indent=2).encode() + b"\n"


def digest_set(digest: str) -> dict[str, str]:
    algorithm, _, value = digest.partition(":")
    return {algorithm: value}


def commit_of(root: Path, snapshot: Snapshot, rev: str) -> str | None:
    """The commit of `rev`, if that holds this very lock. Only objects are read: no hook runs."""
    with contextlib.suppress(TackroomError):
        commit = resolve(root, rev)
        if normalise(git(root, "cat-file", "blob", f"{commit}:./{LOCK}")) == snapshot.lock_bytes:
            return commit
    return None


def _sources(lock: Lock, commit: str | None) -> Iterator[JsonObject]:
    for bundle in lock.bundles.values():
        yield _described(f"bundle:{bundle.name}", bundle.source, bundle.digest, commit)
    for ancestor in lock.ancestors:
        yield _described(ancestor.layer, ancestor.source, ancestor.digest, commit)
    for stated in lock.policy.stated:
        if stated.source and stated.digest:
            yield _described(f"policy:{stated.file}", stated.source, stated.digest, commit)


def _described(name: str, source: Source, content: str, commit: str | None) -> JsonObject:
    """in-toto wants a digest or an address of each, so a local ancestor has its path as one."""
    digests = {"tackroomContent": content.removeprefix("sha256:")} if content else {}
    if isinstance(source, Remote) and source.pin:
        kind = "gitCommit" if "commit" in source.to_json() else "sha256"
        digests[kind] = source.pin.removeprefix("sha256:")
    elif source.folder and commit:
        digests["gitCommit"] = commit
    uri = source.address or f"urn:tackroom:{name}"
    described = {"name": name, "uri": uri, "annotations": source.to_json()}
    return {**described, "digest": digests} if digests else described
