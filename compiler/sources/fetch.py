"""`git:` and `url:` bundles: pinned by the lock, and kept in the store."""

import contextlib
import hashlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import Content
from tackroom.runtime.values import JsonObject, canonical

from ..diagnostics import DiagnosticError
from ..locking.locked import lock_as_text, read_pins
from ..origins import Source
from ..reading.credentials import public_url
from ..reading.profile import read_profile
from ..reading.text import decode, read_bytes
from .bundles import Found
from .files import write_atomically
from .inputs import Options
from .places import LOCK, names_in, yaml_name
from .store import ContentStore
from .unpack import as_content, read_tar

_PINS = {"git": "commit", "url": "sha256"}


def fetch_bundle(spec: JsonObject, root: Path, options: Options) -> Found:
    """Get what a profile lists: as the lock pins it, unless there is no pin or it is to move."""
    wanted = _unpinned(spec)
    kind = next(iter(wanted))
    pin, locked = spec.get("sha256"), None
    for bundle in _locked_bundles(root):
        moves = "*" in options.upgrade or bundle["name"] in options.upgrade
        if not moves and _unpinned(bundle["source"]) == wanted:
            pin, locked = pin or bundle["source"][_PINS[kind]], bundle
            break
    if locked and pin != locked["source"][_PINS[kind]]:
        locked = None
    if found := _from_store(wanted, pin, options) if pin or options.offline else None:
        return found
    if locked and options.offline:
        for _, snapshot in read_pins(root):
            if locked in snapshot.manifest.bundles.values():
                return ContentStore(options.home).keep(snapshot.contents[locked["digest"]]), locked[
                    "source"
                ]
    return _from_network(spec[kind], wanted, pin, root, options)


def fetch_pinned(source: JsonObject, root: Path, options: Options) -> Content:
    """Get what a lock names. The profile beside it may have the credentials that a lock lacks."""
    wanted = _unpinned(source)
    kind = next(iter(wanted))
    specs = [spec for spec in _listed(root) if _unpinned(spec) == wanted]
    return _from_network((specs or [source])[0][kind], wanted, source[_PINS[kind]], root, options)[
        0
    ]


def _unpinned(source: JsonObject) -> dict[str, str]:
    """What identifies a source, in the lock's order and with no credential."""
    fields = {key: source[key] for key in ("git", "url", "rev", "subdir") if key in source}
    return {key: public_url(text) if key in _PINS else text[:] for key, text in fields.items()}


def _index(wanted: JsonObject, pin: str | None, options: Options) -> Path:
    """Where the store notes what a source gave: at one pin, or with None when last asked."""
    return options.home / "store" / "sources" / hashlib.sha256(canonical([wanted, pin])).hexdigest()


def _from_store(wanted: dict[str, str], pin: str | None, options: Options) -> Found | None:
    # The digest comes from this machine's own note of the fetch, and never from the lock.
    with contextlib.suppress(OSError, ValueError):
        pin, digest = json.loads(_index(wanted, pin, options).read_bytes())
        if content := ContentStore(options.home).get(digest):
            return content, {**wanted, _PINS[next(iter(wanted))]: pin}
    return None


def _from_network(
    url: str, wanted: dict[str, str], pin: str | None, root: Path, options: Options
) -> Found:
    (kind, label), subdir = next(iter(wanted.items())), wanted.get("subdir", "")
    if options.offline:
        raise TackroomError("OFFLINE", f"{label} is not in the store", "run once without --offline")
    options.tell(f"Fetching {label}")
    if kind == "git":
        from .git import fetch_tree

        is_local = not re.match(r"[^/]+:", url)
        place = str(root / os.path.expanduser(url)) if is_local else url
        got, files = fetch_tree(place, pin or wanted.get("rev", "HEAD"), subdir)
        content = as_content(files)
    else:
        from .download import download

        data = download(url, options.tell)
        got = hashlib.sha256(data).hexdigest()
    if pin and got != pin:
        hint = "if the change is expected, run `tackroom lock --upgrade`, and mend any `sha256`"
        raise TackroomError("DIGEST_MISMATCH", f"{label} is pinned to {pin}, but gave {got}", hint)
    if kind == "url":
        content = _bundle_in(read_tar(data, label), subdir)
    if not yaml_name("bundle", content.files, label):
        hint = "name the folder that holds it with `subdir`"
        raise TackroomError("UNKNOWN_BUNDLE", f"{label} has no bundle.yml", hint)
    stored = ContentStore(options.home).keep(content)
    for key in {got, pin}:
        write_atomically(_index(wanted, key, options), json.dumps([got, stored.digest]).encode())
    return stored, {**wanted, _PINS[kind]: got}


def _bundle_in(files: dict[str, bytes], subdir: str) -> Content:
    """Archives often wrap everything in one folder, which is then passed over."""
    content, tops = (
        as_content(files, subdir),
        {name.partition("/")[0] for name in as_content(files).files},
    )
    if len(tops) == 1 and not {"bundle.yml", "bundle.yaml"} & content.files.keys():
        return as_content(files, f"{tops.pop()}/{subdir}")
    return content


def _locked_bundles(root: Path) -> Iterator[Any]:
    """The pins of the lock. In a merge conflict, our side's come first, so that none moves."""
    text = lock_as_text((root / LOCK).read_bytes()) if (root / LOCK).is_file() else ""
    conflict = re.compile(r"^<{7}[^\n]*\n(.*?)(?:^\|{7}.*?)?^={7}\n(.*?)^>{7}[^\n]*\n", re.M | re.S)
    for side in (r"\1", r"\2"):
        with contextlib.suppress(ValueError, KeyError, TypeError, RecursionError):
            for bundle in json.loads(conflict.sub(side, text))["bundles"]:
                source = bundle["source"]
                pins = [source[pin] for kind, pin in _PINS.items() if kind in source]
                if pins and re.fullmatch("[0-9a-f]{40,64}", pins[0]) and bundle["name"]:
                    yield bundle


def _listed(root: Path) -> list[JsonObject]:
    with contextlib.suppress(DiagnosticError):
        if name := yaml_name("profile", names_in(root), ""):
            source = decode(read_bytes(root / name), Source("profile", name))
            return [listed.spec for listed in read_profile(source).bundles]
    return []
