"""SSH signatures. `ssh-keygen` makes and checks each one."""

import contextlib
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tackroom.runtime.errors import TackroomError

from ..model.signers import NAMESPACE, SUFFIX, Signed, Signers, key_lines
from ..reading.text import nearby

_PUBLIC_KEY = re.compile(r"(^|\s)(ssh|ecdsa|sk)-\S+\s+AAAA[A-Za-z0-9+/]+=*(\s|$)")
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
    keys = _read_keys(allowed)
    if not keys:
        hint = "write a line for each signer: a name, and then their .pub file's text"
        raise TackroomError("INVALID_VALUE", f"{nearby(allowed)} lists no key", hint)
    if any(_PUBLIC_KEY.match(line) for line in keys):
        message = f"{nearby(allowed)} has a key with no signer's name before it"
        hint = "write `release@example.com ssh-ed25519 AAAA...`"
        raise TackroomError("INVALID_VALUE", message, hint)
    return Signers(allowed.name, keys, _read_keys(revoked) if revoked else ())


def _read_keys(path: Path) -> tuple[str, ...]:
    if not path.is_file():
        hint = "name a file of public keys; in a policy, the path starts at the policy's file"
        raise TackroomError("MISSING_FILE", f"there is no {nearby(path)}", hint)
    lines = key_lines(path.read_bytes())
    if not all(_PUBLIC_KEY.search(line) or line.startswith("krl ") for line in lines):
        # The line is not quoted, since the file may be a private key.
        message = f"{nearby(path)} has a line with no public SSH key"
        raise TackroomError("INVALID_VALUE", message, "see ALLOWED SIGNERS in `man ssh-keygen`")
    return lines


def find_signer(signatures: Sequence[Signed], signers: Signers, label: str) -> Signer:
    """Whoever made the first signature that holds today. Raises if none does."""
    faults = []
    for signed in signatures:
        try:
            return _check(signed, signers, label)
        except TackroomError as error:
            faults.append(error)
    hint = "ask its publisher for a signed one: `tackroom sign FILE --key KEY` writes FILE.sig"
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
    text = re.sub(rf"{re.escape(str(folder))}\S*\s*", "", done.stderr.decode(errors="replace"))
    lines = [line.strip("@ \r") for line in text.splitlines() if not line.startswith("Signing")]
    return next(filter(None, lines), "ssh-keygen gave no reason")
