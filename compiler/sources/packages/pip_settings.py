"""The user's pip settings for indexes, as uv takes them. uv itself reads none of pip's."""

import configparser
import os
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tackroom.runtime.errors import TackroomError

_OF_INDEXES = {
    "index-url": "UV_DEFAULT_INDEX",
    "extra-index-url": "UV_INDEX",
    "trusted-host": "UV_INSECURE_HOST",
}
_OF_CONNECTIONS = {"cert": "SSL_CERT_FILE", "client-cert": "SSL_CLIENT_CERT"}
_UV_VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL")
_UV_KEYS = ("index", "index-url", "extra-index-url", "no-index", "find-links")


def as_uv_settings(folder: Path) -> tuple[list[str], dict[str, str]]:
    """Flags, and all the variables to run uv with. Those that are set already prevail.

    If uv's own settings choose indexes, pip's choice is left out whole.
    """
    settings = _pip_settings()
    variables = _connection_variables(settings)
    flags, links = [], [os.environ.get("UV_FIND_LINKS", "")]
    if not _uv_chooses_indexes(folder):
        variables |= _index_variables(settings)
        places = map(_anchored, settings.get("find-links", "").split())
        # pip passes over a folder that is missing, where uv would fail.
        links += [place for place in places if "://" in place or os.path.exists(place)]
        if settings.get("no-index", "").lower() in ("1", "true", "yes", "on"):
            flags.append("--no-index")
    variables |= os.environ
    if any(links):
        variables["UV_FIND_LINKS"] = ",".join(filter(None, links))
    return flags, variables


def uv_project_files(folder: Path) -> tuple[Path, ...]:
    """The files in and above a folder that have settings for uv."""
    folders = (folder.absolute(), *folder.absolute().parents)
    files = (above / name for above in folders for name in ("uv.toml", "pyproject.toml"))
    return tuple(filter(_uv_settings, files))


def _connection_variables(settings: dict[str, str]) -> dict[str, str]:
    variables = {
        name: _anchored(settings[key]) for key, name in _OF_CONNECTIONS.items() if settings.get(key)
    }
    for name in ("HTTP_PROXY", "HTTPS_PROXY"):
        if settings.get("proxy") and name.lower() not in os.environ:
            variables[name] = settings["proxy"]
    if settings.get("keyring-provider") == "subprocess":
        variables["UV_KEYRING_PROVIDER"] = "subprocess"
    return variables


def _index_variables(settings: dict[str, str]) -> dict[str, str]:
    variables = {
        name: " ".join(map(_anchored, settings[key].split()))
        for key, name in _OF_INDEXES.items()
        if settings.get(key)
    }
    if settings.get("extra-index-url"):
        # pip looks in every index, where uv would stop at the first that has any version.
        # With one index that gains nothing, and uv would then not report a refused password.
        variables["UV_INDEX_STRATEGY"] = "unsafe-first-match"
    return variables


def _anchored(place: str) -> str:
    """uv runs in another folder than this process."""
    path = os.path.expanduser(place)
    return os.path.abspath(path) if os.path.exists(path) else place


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
    if sys.platform == "darwin":
        machine.append(f"/Library/Application Support/pip/{name}")
        user.append(os.path.expanduser(f"~/Library/Application Support/pip/{name}"))
    return [*machine, *([] if os.path.isfile(chosen) else user), f"{sys.prefix}/{name}", chosen]


def _uv_chooses_indexes(folder: Path) -> bool:
    if any(map(os.environ.get, _UV_VARIABLES)):
        return True
    for settings in map(_uv_settings, _uv_files(folder)):
        for table in (settings, settings.get("pip")):
            if isinstance(table, dict) and any(map(table.get, _UV_KEYS)):
                return True
    return False


def _uv_files(folder: Path) -> Iterator[Path]:
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        yield Path(chosen)
    elif not os.environ.get("UV_NO_CONFIG"):
        yield from uv_project_files(folder)
        for each in (_user_folder(), *_machine_folders(), "/etc"):
            yield Path(each, "uv/uv.toml")


def _uv_settings(file: Path) -> dict[str, Any]:
    """A file that cannot be read has none. uv itself says what is wrong with it."""
    try:
        settings = tomllib.loads(file.read_text("utf-8-sig"))
        if file.name == "pyproject.toml":
            settings = dict(settings["tool"]["uv"])
    except (OSError, ValueError, KeyError, TypeError):
        return {}
    return settings


def _user_folder() -> str:
    named = os.environ.get("APPDATA" if os.name == "nt" else "XDG_CONFIG_HOME")
    return named or os.path.expanduser("~/.config")


def _machine_folders() -> list[str]:
    named = os.environ.get("PROGRAMDATA" if os.name == "nt" else "XDG_CONFIG_DIRS")
    return (named or "/etc/xdg").split(os.pathsep)
