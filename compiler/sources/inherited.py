"""How the files of ancestors and included policies are named among a profile's sources."""

import hashlib
import posixpath

from ..model.lock import Lock, LockedAncestor

INHERITED, INCLUDED = "ancestors/", "policies/"
PROFILE_FILES = ("profile.yml", "profile.yaml", "patch.yml", "patch.yaml")


def is_inherited(name: str) -> bool:
    return name.startswith((INHERITED, INCLUDED))


def inherited_name(ancestor: LockedAncestor, label: str) -> str:
    return f"{INHERITED}{ancestor.name}/{posixpath.basename(label)}"


def included_name(label: str) -> str:
    """A label may lead out of the profile, so a hash of it stands for its folder."""
    folder = hashlib.sha256(label.encode(errors="surrogateescape")).hexdigest()[:8]
    return f"{INCLUDED}{folder}-{posixpath.basename(label)}"


def working_paths(lock: Lock) -> dict[str, str]:
    """Where each such file of the working copy may lie, from the profile, by its name."""
    paths = {
        inherited_name(ancestor, name): ancestor.label(name)
        for ancestor in lock.ancestors
        for name in PROFILE_FILES
        if ancestor.source.folder
    }
    for stated in lock.policy.stated:
        is_local = not stated.given and not stated.file.startswith("<")
        if is_local and stated.file not in paths.values():
            paths[included_name(stated.file)] = stated.file
    return paths
