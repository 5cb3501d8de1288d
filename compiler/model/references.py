"""A place in a registry: `HOST/REPO:TAG@DIGEST`."""

import re
from typing import NamedTuple

from tackroom.runtime.errors import TackroomError

from .sources import OCI

DOCKER_HUB = "docker.io"
_HOST = r"(?:[A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9A-Fa-f:]+\])(?::[0-9]{1,5})?"
_STEP = r"[a-z0-9]+(?:[._-]+[a-z0-9]+)*"
TAG = r"\w[\w.-]{0,127}"
_REFERENCE = re.compile(
    rf"({_HOST})/({_STEP}(?:/{_STEP})*)(?::({TAG}))?(?:@(sha256:[0-9a-f]{{64}}))?", re.ASCII
)


class Reference(NamedTuple):
    """With both a tag and a digest, the digest decides."""

    host: str
    repository: str
    tag: str | None = None
    digest: str | None = None

    def __str__(self) -> str:
        tag, digest = f":{self.tag}" if self.tag else "", f"@{self.digest}" if self.digest else ""
        return f"{OCI}{self.host}/{self.repository}{tag}{digest}"

    @property
    def name(self) -> str:
        """What the registry is asked for."""
        return self.digest or self.tag or "latest"

    @classmethod
    def parse(cls, text: str) -> "Reference":
        if not (found := _REFERENCE.fullmatch(text.removeprefix(OCI))):
            hint = f"write {OCI}HOST/REPO:TAG or {OCI}HOST/REPO@sha256:HEX, with REPO in lower case"
            if "@" in text.replace("@sha256:", ""):  # It is not quoted: it may hold a password.
                message = "a registry's address takes no user name or password"
                raise TackroomError("INVALID_VALUE", message, "log in with `docker login`")
            raise TackroomError("INVALID_VALUE", f"{text!r} is no place in a registry", hint)
        host, repository, tag, digest = found.groups()
        if (port := host.rpartition(":")[2]).isdecimal() and ":" in host and int(port) > 65535:
            raise TackroomError("INVALID_VALUE", f"{port} is no port", "ports end at 65535")
        if host == DOCKER_HUB and "/" not in repository:
            repository = f"library/{repository}"
        return cls(host.lower(), repository, tag, digest)

    @classmethod
    def of_image(cls, text: str) -> "Reference":
        """As Docker reads it: a name whose first part is no host is on Docker Hub."""
        first, slash, _ = text.partition("/")
        has_host = slash and (first == "localhost" or "." in first or ":" in first)
        return cls.parse(text if has_host else f"{DOCKER_HUB}/{text}")


def tag_of(version: str) -> str:
    """A tag cannot hold a `+`, so it has `_` in its place, as Helm's do."""
    return version.replace("+", "_")
