"""SSH signatures. `ssh-keygen` makes and checks each one."""

import base64
import contextlib
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.kit import text

from ..model.signers import NAMESPACE, SUFFIX, Signed, Signers, krl_line
from ..reading.text import nearby

_PUBLIC_KEY = re.compile(
    r"(?:^|(?<=[ \t]))(?:ssh|ecdsa|sk)-\S+[ \t]+(AAAA[A-Za-z0-9+/]+=*)(?=[ \t]|$)"
)
_FINGERPRINT = re.compile(r"SHA256:\S+")


class Signer(NamedTuple):
    """Who signed, as an allowed-signers file names them, and their key's fingerprint."""

    principal: str
    key: str


def signature_path(path: Path) -> Path:
    return path.with_name(path.name + SUFFIX)


def signed_beside(path: Path, data: bytes) -> list[Signed]:
    """The signature that lies beside a file, if one does. `data` is what was read from the file."""
    signature = signature_path(path)
    return [Signed(data, signature.read_bytes())] if signature.is_file() else []


def sign(data: bytes, key: Path) -> bytes:
    """`key` is a private key's file, or the public one of a key that an agent holds."""
    hint = "give a private SSH key, or the .pub file of one that `ssh-add -L` lists"
    if not key.exists():
        raise TackroomError("SIGNING_FAILED", f"there is no key {nearby(key)}", hint)
    with _scratch(message=data) as folder:
        # From a file, which leaves the terminal free to ask for a passphrase.
        done = _keygen("sign", "-n", NAMESPACE, "-f", os.path.abspath(key), folder / "message")
        if done.returncode:
            message = f"cannot sign with {nearby(key)}: {_said(done, folder)}"
            raise TackroomError("SIGNING_FAILED", message, hint)
        return signature_path(folder / "message").read_bytes()


def read_signers(allowed: Path, revoked: Path | None = None) -> Signers:
    """A line that holds no key is an error, where `ssh-keygen` would pass over it."""
    keys = []
    for place, key in _keys_in(_read(allowed), allowed):
        if key.start() == 0:
            message = f"{place} has a key with no signer's name before it"
            hint = "write `release@example.com ssh-ed25519 AAAA...`"
            raise TackroomError("INVALID_VALUE", message, hint)
        keys.append(key.string)
    if not keys:
        hint = "write a line for each signer: a name, and then their .pub file's text"
        raise TackroomError("INVALID_VALUE", f"{nearby(allowed)} lists no key", hint)
    return Signers(allowed.name, tuple(keys), _read_revoked(revoked) if revoked else ())


def _read_revoked(path: Path) -> tuple[str, ...]:
    """A line may have been moved from the allowed signers, so what precedes its key is dropped."""
    data = _read(path)
    if line := krl_line(data):
        return (line,)
    return tuple(key.string[key.start() :] for _, key in _keys_in(data, path))


def _read(path: Path) -> bytes:
    if not path.is_file():
        hint = "name a file of public keys; in a policy, the path starts at the policy's file"
        raise TackroomError("MISSING_FILE", f"there is no {nearby(path)}", hint)
    return path.read_bytes()


def _keys_in(data: bytes, path: Path) -> Iterator[tuple[str, re.Match[str]]]:
    """The place and the key of each line but the comments. None is quoted: it may be private."""
    for number, line in enumerate(map(str.strip, text.decode(data, "replace").splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        place, key = f"line {number} of {nearby(path)}", _PUBLIC_KEY.search(line)
        if not key or not _is_whole(key[1]):
            hint = "copy the .pub file's text whole, on one line, with plain spaces"
            raise TackroomError("INVALID_VALUE", f"{place} has no public SSH key", hint)
        yield place, key


def _is_whole(encoded: str) -> bool:
    """Whether a key's fields, each of which starts with its length, end where the key does."""
    try:
        data, end = base64.b64decode(encoded), 0
    except ValueError:
        return False
    while end < len(data):
        end += 4 + int.from_bytes(data[end : end + 4])
    return end == len(data)


def find_signer(signatures: Sequence[Signed], signers: Signers, label: str) -> Signer:
    """Whoever made the first signature that holds today. Raises if none does."""
    faults = []
    for signed in signatures:
        try:
            return _check(signed, signers, label)
        except TackroomError as error:
            faults.append(error)
    hint = (
        "ask its publisher to sign it: a file with `tackroom sign`, a bundle in a registry with"
        " `tackroom bundle push --sign`, or a git tag with an SSH key"
    )
    raise faults[0] if faults else TackroomError("UNSIGNED", f"{label} is not signed", hint)


def check_intact(signed: Signed, label: str) -> str:
    """Raise unless the signature is about its message. Gives the key's fingerprint."""
    with _scratch(sig=signed.signature) as folder:
        about = "-n", signed.namespace, "-s", folder / "sig"
        done = _keygen("check-novalidate", *about, feed=signed.message)
    if done.returncode or not (key := _FINGERPRINT.search(done.stdout.decode(errors="replace"))):
        message = f"{label} does not match its signature: {_said(done, folder)}"
        hint = "get a fresh copy; or if you changed it, sign it again"
        raise TackroomError("BAD_SIGNATURE", message, hint)
    return key[0]


def _check(signed: Signed, signers: Signers, label: str) -> Signer:
    key = check_intact(signed, label)
    allowed = "".join(f"{line}\n" for line in signers.keys).encode()
    with _scratch(sig=signed.signature, allowed=allowed, revoked=signers.revocations) as folder:
        about = "-n", signed.namespace, "-s", folder / "sig"
        found = _keygen("find-principals", "-s", folder / "sig", "-f", folder / "allowed")
        why = _said(found, folder) if b"key " in found.stderr else "it is not listed"
        for principal in found.stdout.decode(errors="replace").splitlines():
            arguments: list[str | Path] = [*about, "-f", folder / "allowed", "-I", principal]
            done = _keygen("verify", *arguments, feed=signed.message)
            if done.returncode:
                why = _said(done, folder)
            elif signers.revoked and _is_revoked(arguments, folder, signed):
                why = "it is revoked"
            else:
                return Signer(principal, key)
    message = f"{label} is signed by the key {key}, which {signers.file} does not admit: {why}"
    hint = "have it signed with a current key, or ask the owner of that file to list this one"
    raise TackroomError("UNTRUSTED_SIGNER", message, hint)


def _is_revoked(arguments: Sequence[str | Path], folder: Path, signed: Signed) -> bool:
    """A list that cannot be read revokes every key."""
    done = _keygen("verify", *arguments, "-r", folder / "revoked", feed=signed.message)
    return done.returncode != 0


@contextlib.contextmanager
def _scratch(**files: bytes) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="tackroom-ssh-") as folder:
        for name, data in files.items():
            Path(folder, name).write_bytes(data)
        yield Path(folder)


def _keygen(
    action: str, *arguments: str | Path, feed: bytes | None = None
) -> subprocess.CompletedProcess[bytes]:
    command = ["ssh-keygen", "-Y", action, *map(str, arguments)]
    try:
        return subprocess.run(command, input=feed, capture_output=True)
    except FileNotFoundError:
        message = "signatures need ssh-keygen, which is not on PATH"
        raise TackroomError("MISSING_DEPENDENCY", message, "install OpenSSH's client") from None


def _said(done: subprocess.CompletedProcess[bytes], folder: Path) -> str:
    """The line of `ssh-keygen`'s that gives the cause, without the paths of scratch files."""
    said = re.sub(rf"{re.escape(str(folder))}\S*\s*", "", done.stderr.decode(errors="replace"))
    lines = [line.strip("@ \r") for line in said.splitlines() if not line.startswith("Signing")]
    return next(filter(None, lines), "ssh-keygen gave no reason")
