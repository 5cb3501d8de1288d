"""Keeps credentials out of the profile's own files, which an archive carries as they are."""

from collections.abc import Callable, Iterable

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.kit.text import decode, encoding_of

from ..reading.credentials import in_comment, public_url


def without_credentials(
    name: str, data: bytes, addresses_in: Callable[[str, bytes], Iterable[str]]
) -> bytes:
    """Take the credentials out of the addresses in a file, and refuse one that is in a comment."""

    def private(data: bytes) -> list[str]:
        return [url for url in addresses_in(name, data) if public_url(url) != url]

    if line := in_comment(decode(data, "replace")):
        message = f"a comment at {name}:{line} holds a credential, and the archive would too"
        raise TackroomError("LITERAL_CREDENTIAL", message, "delete it")
    clean, encoding = data, encoding_of(data)
    for url in private(data):
        clean = clean.decode(encoding).replace(url, public_url(url)).encode(encoding)
    if private(clean):
        message = f"a URL in {name} holds a credential that cannot be taken out"
        raise TackroomError("LITERAL_CREDENTIAL", message, "write it on one line, with no escapes")
    return clean
