"""The user's pip settings for indexes, as uv takes them. uv itself reads none of pip's."""

import configparser
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from tackroom.runtime.errors import TackroomError

_AS_VARIABLES = {
    "index-url": ("UV_DEFAULT_INDEX", " "),
    "extra-index-url": ("UV_INDEX", " "),
    "find-links": ("UV_FIND_LINKS", ","),
    "trusted-host": ("UV_INSECURE_HOST", " "),
}
_CERTIFICATES = {"cert": "SSL_CERT_FILE", "client-cert": "SSL_CLIENT_CERT"}
_UV_VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL")
_CHOOSES_INDEXES = re.compile(
    r"^\s*(\[\[(tool\.uv\.)?index|((extra-)?index-url|no-index|find-links)\s*=)", re.M
)


def as_uv_settings(folder: Path) -> tuple[list[str], dict[str, str]]:
    """Flags and variables. If uv's own settings choose indexes, pip's choice is left out whole."""
    settings = _pip_settings()
    variables = {name: settings[key] for key, name in _CERTIFICATES.items() if key in settings}
    flags = []
    if not _uv_chooses_indexes(folder):
        for key, (name, separator) in _AS_VARIABLES.items():
            if values := settings.get(key, "").split():
                variables[name] = separator.join(map(_anchored, values))
        # pip looks in every index, where uv would stop at the first that has any version.
        variables["UV_INDEX_STRATEGY"] = "unsafe-first-match"
        if settings.get("no-index", "").lower() in ("1", "true", "yes", "on"):
            flags.append("--no-index")
    links = [each["UV_FIND_LINKS"] for each in (os.environ, variables) if each.get("UV_FIND_LINKS")]
    variables |= os.environ
    if links:
        variables["UV_FIND_LINKS"] = ",".join(links)
    return flags, variables


def _anchored(place: str) -> str:
    """uv runs in another folder than this process."""
    return os.path.abspath(place) if os.path.isdir(place) else place


def _pip_settings() -> dict[str, str]:
    parser = configparser.RawConfigParser()
    try:
        parser.read(_pip_files(), encoding="utf-8-sig")
    except (configparser.Error, UnicodeDecodeError) as error:
        file = getattr(error, "source", "a pip.conf")
        message, hint = f"{file} cannot be read", "`pip config list` says why"
        raise TackroomError("UNREADABLE", message, hint) from None
    settings: dict[str, str] = {}
    for section in filter(parser.has_section, ("global", "install")):
        settings |= {key.replace("_", "-"): value for key, value in parser.items(section)}
    for name, value in os.environ.items():
        if name.startswith("PIP_") and value:
            settings[name.removeprefix("PIP_").lower().replace("_", "-")] = value
    return settings


def _pip_files() -> list[str]:
    """From the weakest to the strongest."""
    chosen = os.environ.get("PIP_CONFIG_FILE", "")
    if chosen == os.devnull:
        return []
    name = "pip.ini" if os.name == "nt" else "pip.conf"
    machine = [*(f"{folder}/pip/{name}" for folder in _machine_folders()), f"/etc/{name}"]
    user = [os.path.expanduser(f"~/.pip/{name}"), f"{_user_folder()}/pip/{name}"]
    return [*machine, *([] if os.path.isfile(chosen) else user), f"{sys.prefix}/{name}", chosen]


def _uv_chooses_indexes(folder: Path) -> bool:
    if any(map(os.environ.get, _UV_VARIABLES)):
        return True
    files = filter(os.path.isfile, _uv_files(folder))
    return any(_CHOOSES_INDEXES.search(Path(file).read_text("utf-8", "replace")) for file in files)


def _uv_files(folder: Path) -> Iterator[str | Path]:
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        yield chosen
    elif not os.environ.get("UV_NO_CONFIG"):
        for above in (folder, *folder.parents):
            yield from (above / "uv.toml", above / "pyproject.toml")
        yield from (f"{each}/uv/uv.toml" for each in (_user_folder(), *_machine_folders(), "/etc"))


def _user_folder() -> str:
    named = os.environ.get("APPDATA" if os.name == "nt" else "XDG_CONFIG_HOME")
    return named or os.path.expanduser("~/.config")


def _machine_folders() -> list[str]:
    named = os.environ.get("PROGRAMDATA" if os.name == "nt" else "XDG_CONFIG_DIRS")
    return (named or "/etc/xdg").split(os.pathsep)
