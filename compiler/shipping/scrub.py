"""Keeps credentials out of the profile's own files, which an archive carries as they are."""

from collections.abc import Callable, Iterable

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.kit.text import decode, encoding_of

from ..model.lock import Snapshot
from ..passes.credentials import declared_keys
from ..reading.credentials import in_comment, public_url

_BUNDLE_FILES = ("bundle.yml", "bundle.yaml", "patch.yml", "patch.yaml")


def check_comments(snapshot: Snapshot) -> None:
    """Refuse a credential in a comment of the profile's files, or of its local bundles' YAML."""
    files = dict(snapshot.sources)
    for bundle in snapshot.lock.bundles.values():
        if bundle.source.folder and (content := snapshot.contents.get(bundle.digest)):
            for name in content.files.keys() & _BUNDLE_FILES:
                files[f"{bundle.name}/{name}"] = content.files[name]
    keys = declared_keys(snapshot.lock.plugins.values())
    for name, data in sorted(files.items()):
        if line := in_comment(decode(data, "replace"), keys):
            message = f"a comment at {name}:{line} holds a credential, and the archive would too"
            raise TackroomError("LITERAL_CREDENTIAL", message, "delete it")


def without_credentials(
    name: str, data: bytes, addresses_in: Callable[[str, bytes], Iterable[str]]
) -> bytes:
    """Take the credentials out of the addresses in a file."""

    def private(data: bytes) -> list[str]:
        return [url for url in addresses_in(name, data) if public_url(url) != url]

    clean, encoding = data, encoding_of(data)
    for url in private(data):
        clean = clean.decode(encoding).replace(url, public_url(url)).encode(encoding)
    if private(clean):
        message = f"a URL in {name} holds a credential that cannot be taken out"
        raise TackroomError("LITERAL_CREDENTIAL", message, "write it on one line, with no escapes")
    return clean
