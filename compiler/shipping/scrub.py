"""Keeps credentials out of the profile's own files, which an archive carries as they are."""

import contextlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from tackroom.runtime.credentials import could_be_secret, is_credential
from tackroom.runtime.errors import TackroomError
from tackroom.runtime.kit.text import decode, encoding_of

from ..model.diagnostics import DiagnosticError
from ..model.lock import LockedPlugin, Snapshot
from ..model.origins import Origin, SourceFile
from ..model.values import Map, Seq
from ..passes.credentials import declared_keys
from ..reading.credentials import in_comment, public_url
from ..reading.yaml12 import Reader

_BUNDLE_FILES = ("bundle.yml", "bundle.yaml", "patch.yml", "patch.yaml")
# Its keys are the names of packages, so `jsonwebtoken: 9.0.2` would pass for a credential.
_PACKAGE_LIST = "pnpm-lock.yaml"


def check_unused_text(snapshot: Snapshot) -> None:
    """Refuse a credential that no row holds: in a comment, a description, a rule or a schema.

    The snapshot's addresses must have lost their credentials already.
    """
    files = dict(snapshot.sources)
    for bundle in snapshot.lock.bundles.values():
        if bundle.source.folder and (content := snapshot.contents.get(bundle.digest)):
            for name in content.files.keys() & _BUNDLE_FILES:
                files[f"{bundle.name}/{name}"] = content.files[name]
    check_files(files, snapshot.lock.plugins.values())


def check_files(files: Mapping[str, bytes], plugins: Iterable[LockedPlugin]) -> None:
    """Refuse a credential in any of these files. `plugins` declare which keys hold one."""
    keys = declared_keys(plugins)
    for name, data in sorted(files.items()):
        text = decode(data, "replace")
        if line := in_comment(text, keys):
            message = f"a comment at {name}:{line} holds a credential, and the archive would too"
            raise TackroomError("LITERAL_CREDENTIAL", message, "delete it")
        if name == _PACKAGE_LIST or not name.endswith((".yml", ".yaml")):
            continue
        if at := next(_secrets_in(name, text, keys), None):
            message = f"the value at {name}:{at.line} is a credential, and would be shipped"
            hint = "delete it; if it is no secret, tag it `!plain`"
            raise TackroomError("LITERAL_CREDENTIAL", message, hint)


def _secrets_in(name: str, text: str, declared: Collection[str]) -> Iterator[Origin]:
    reader = Reader(SourceFile("profile", name, text))
    with contextlib.suppress(DiagnosticError):  # Another dialect's YAML may not be readable here.
        document = reader.read()
        if name.endswith(("/bundle.yml", "/bundle.yaml")):
            yield from _secret_defaults(document, "", declared)
    yield from reader.secrets


def _secret_defaults(schema: object, key: str, declared: Collection[str]) -> Iterator[Origin]:
    """The place of each `default` that is a credential. `key` is what `schema` stands under."""
    if isinstance(schema, Seq):
        for item in schema:
            yield from _secret_defaults(item, key, declared)
    elif isinstance(schema, Map):
        for name, value in schema.items():
            at = schema.at[name]
            if name != "default":
                yield from _secret_defaults(value, name, declared)
            elif isinstance(value, str) and value not in at.source.vouched:
                is_declared = key in declared and could_be_secret(value)
                if is_declared or is_credential(key, value):
                    yield at


def check_fetched(snapshot: Snapshot, scrubbed: Mapping[str, bytes]) -> None:
    """Refuse a credential in a fetched ancestor or policy, whose digest forbids taking it out."""
    private = {data for name, data in snapshot.sources.items() if scrubbed[name] != data}
    for part in snapshot.lock.fetched:
        for name, data in snapshot.contents[part.digest].files.items():
            if data in private:
                message = f"a URL in {name} of {part.source.describe()} holds a credential"
                hint = "ask its owner to take it out; git can get it from a credential helper"
                raise TackroomError("LITERAL_CREDENTIAL", message, hint)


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
