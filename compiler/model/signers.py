"""Whose signatures count, and a signature with the bytes that it is about."""

import base64
from typing import NamedTuple

NAMESPACE = "tackroom"
SUFFIX = ".sig"
_KRL_MAGIC, _KRL_LINE = b"SSHKRL\n\0", "krl "


class Signers(NamedTuple):
    """The lines of an allowed-signers `file`, and those of a list of revoked keys."""

    file: str
    keys: tuple[str, ...]
    revoked: tuple[str, ...] = ()

    @property
    def revocations(self) -> bytes:
        """The list of revoked keys, as `ssh-keygen` reads it."""
        if self.revoked and self.revoked[0].startswith(_KRL_LINE):
            return base64.b64decode(self.revoked[0].removeprefix(_KRL_LINE))
        return "".join(f"{line}\n" for line in self.revoked).encode()


class Signed(NamedTuple):
    """A message, and an SSH signature that is said to be about it."""

    message: bytes
    signature: bytes
    namespace: str = NAMESPACE


def krl_line(data: bytes) -> str | None:
    """A binary list of revoked keys as the one line that `Signers.revoked` has for it."""
    return _KRL_LINE + base64.b64encode(data).decode() if data.startswith(_KRL_MAGIC) else None
