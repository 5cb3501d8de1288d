"""A registry's credentials, from Docker's config and its helpers."""

import base64
import json
import os
import re
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.kit import text

from ...model.references import DOCKER_HUB

_HUB_KEY = "https://index.docker.io/v1/"
_PATIENCE = 120
IDENTITY = "<token>"  # As a user's name, it says that the secret is an OAuth refresh token.


class Credential(NamedTuple):
    user: str
    secret: str

    def __repr__(self) -> str:
        return "<Credential>"

    @property
    def basic(self) -> str:
        return "Basic " + base64.b64encode(f"{self.user}:{self.secret}".encode()).decode()


def find_credential(host: str) -> Credential | None:
    """A helper for this host comes first, then the helper for all, and then `auths`."""
    path = Path(os.path.expanduser(os.environ.get("DOCKER_CONFIG") or "~/.docker"), "config.json")
    if not os.path.isfile(path):
        return None
    server = _HUB_KEY if host == DOCKER_HUB else host
    try:
        # To Docker, an empty file is an empty config.
        config = json.loads(text.decode(path.read_bytes()).rstrip() or "{}")
        helper = _entry(config.get("credHelpers"), server) or config.get("credsStore")
        helped = _ask_helper(helper, server) if helper else None
        return helped or _from_auths(_entry(config.get("auths"), server) or {})
    except (ValueError, AttributeError, TypeError) as error:
        message = f"{path} cannot be read as Docker's config"
        if isinstance(error, json.JSONDecodeError):
            message += f": line {error.lineno} is not valid JSON"
        raise TackroomError("LOGIN_FAILED", message, "mend it, or run `docker login`") from None


def _entry(by_server: dict[str, Any] | None, server: str) -> Any:
    """A key may be a host, or a URL on that host."""

    def host_of(key: str) -> str:
        return key.rpartition("://")[2].partition("/")[0].lower()

    entries = (by_server or {}).items()
    return next((entry for key, entry in entries if host_of(key) == host_of(server)), None)


def _from_auths(entry: dict[str, str]) -> Credential | None:
    if token := entry.get("identitytoken"):
        return Credential(IDENTITY, token)
    if auth := entry.get("auth"):
        user, _, secret = base64.b64decode(auth).decode().partition(":")
        return Credential(user, secret)
    return Credential(entry.get("username", ""), entry["password"]) if "password" in entry else None


def _ask_helper(name: str, server: str) -> Credential | None:
    """What a helper prints is never quoted, since it may be the secret."""
    program = f"docker-credential-{name}"
    hint = f"try `echo {server} | {program} get`, or take the helper out of Docker's config"
    if not re.fullmatch(r"[\w.-]+", name):
        raise ValueError(name)
    try:
        done = subprocess.run(
            [program, "get"], input=server.encode(), capture_output=True, timeout=_PATIENCE
        )
        if done.returncode and b"credentials not found" in (done.stdout + done.stderr).lower():
            return None
        done.check_returncode()
        answer = json.loads(done.stdout)
        return Credential(str(answer["Username"]), answer["Secret"]) if answer["Secret"] else None
    except FileNotFoundError:
        raise TackroomError("LOGIN_FAILED", f"{program} is not on PATH", hint) from None
    except (subprocess.SubprocessError, ValueError, KeyError, TypeError):
        raise TackroomError("LOGIN_FAILED", f"{program} gave no credential", hint) from None
