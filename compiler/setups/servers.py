"""The block of MCP servers that most agents and editors share, and the variables in it."""

import json
import re
from collections.abc import Iterator
from typing import Any

from tackroom.runtime.validation import Deferred

from ..model.diagnostics import Diagnostic
from ..model.origins import Origin
from ..model.values import Map, Secret, Seq
from .folder import Folder, inside
from .json_files import VARIABLE, check, secret_places
from .rows import Part, Rows, joined

_BLOCKS = ("mcpServers", "servers")
_TRANSPORTS = {"http": "streamable", "streamablehttp": "streamable", "sse": "sse"}
_URLS = ("url", "serverUrl", "httpUrl")
_SCALAR = {"type": ["string", "number", "boolean"]}
_SCALARS_BY_NAME = {"type": "object", "additionalProperties": _SCALAR}
_KEYS = {
    **{key: {"type": "string"} for key in ("type", "command", "cwd", *_URLS)},
    "args": {"type": "array", "items": _SCALAR},
    "env": _SCALARS_BY_NAME,
    "headers": _SCALARS_BY_NAME,
    "disabled": {"type": "boolean"},
}
_DESCRIBING = ("description", "name", "title", "note", "comment", "_comment", "$schema", "inputs")
_WITHOUT_BRACES = re.compile(r"(?:\w+ )?\$([A-Z_][A-Z0-9_]+)")
_ROOT, _DATA = "CLAUDE_PLUGIN_ROOT", "CLAUDE_PLUGIN_DATA"
_PROJECT = ("CLAUDE_PROJECT_DIR", "workspaceFolder", "workspaceRoot")


class Servers:
    def __init__(self, folder: Folder, rows: Rows, manifest: Map) -> None:
        self._folder, self._rows, self._manifest = folder, rows, manifest

    def add(self, document: Map, origin: Origin) -> None:
        """`document` has the servers under one of the usual keys, or is their block itself."""
        self._folder.secrets += secret_places(document, origin)
        keys = [key for key in _BLOCKS if key in document]
        for key in document if keys else ():
            if key not in (*keys, *_DESCRIBING):
                self._leave_out(document, key, "only the servers are taken")
        blocks = [(document[key], document.at[key]) for key in keys]
        for block, at in blocks or [(document, origin)]:
            self._folder.diagnostics += check(block, {"type": "object"}, at, "the block of servers")
            for name in block if isinstance(block, Map) else ():
                if isinstance(block[name], Map) or name not in _DESCRIBING:
                    self._add_server(name, block[name], block.at[name])

    def place_of(self, name: str, origin: Origin) -> Deferred | None:
        """What a variable stands for, if it is one of those that name a folder."""
        if name == _ROOT:
            return self._rows.path(origin)
        if name == _DATA:
            return self._rows.data()
        return Deferred({"$cwd": "."}) if name in _PROJECT else None

    def _add_server(self, name: str, server: Any, origin: Origin) -> None:
        folder, what = self._folder, f"the server {name!r}"
        if faults := check(server, {"type": "object", "properties": _KEYS}, origin, what):
            folder.diagnostics += faults
            return
        url = next((key for key in _URLS if key in server), None)
        kind = re.sub("[-_]", "", server.get("type", "" if url else "stdio").lower())
        needed = "command" if kind == "stdio" else url or "url"
        if kind not in ("", "stdio", *_TRANSPORTS):
            hint = "the types are stdio, http and sse"
            folder.warn(f"{what} is left out: its `type` is not supported", server.at["type"], hint)
        elif needed not in server:
            hint = "give it a `command` to start, or a `url` to reach"
            folder.diagnostics.append(
                Diagnostic("INVALID_VALUE", f"{what} has no `{needed}`", origin, hint)
            )
        elif not server[needed]:
            folder.warn(
                f"{what} is left out: its `{needed}` is empty", server.at[needed], "fill it in"
            )
        else:
            config = self._config(server, needed)
            if kind in _TRANSPORTS:
                config.put("transport", _TRANSPORTS[kind], server.at["type"])
            if kind == "stdio":
                self._add_folders(config, server, origin)
            self._rows.add_server(name, config, origin, disabled=server.get("disabled", False))

    def _config(self, server: Map, main: str) -> Map:
        taken = (main, "args", "env", "cwd") if main == "command" else (main, "headers")
        config = Map()
        for key, value in server.items():
            at = server.at[key]
            if key == "command" == main and (file := self._own_file(value)):
                config.put(key, self._rows.path(at, file), at)
            elif key in taken:
                config.put("url" if key in _URLS else key, self._expanded(value, at), at)
            elif key not in ("type", "disabled", *_DESCRIBING) and value not in ({}, []):
                self._leave_out(server, key, "set its equal, if the row has one, in patch.yml")
        return config

    def _add_folders(self, config: Map, server: Map, origin: Origin) -> None:
        """A plugin's server finds its folders in its environment too."""
        if self._manifest or _DATA in json.dumps(server):
            config.put("data", self._rows.data(), origin)
        if self._manifest:
            if "env" not in config:
                config.put("env", Map(), origin)
            for name in (_ROOT, _DATA):
                if name not in config["env"]:
                    config["env"].put(name, self.place_of(name, origin), origin)

    def _own_file(self, text: str) -> str | None:
        start, _, rest = text.partition("/")
        file = inside(rest) if start == f"${{{_ROOT}}}" else None
        return file if file in self._folder.files else None

    def _leave_out(self, holder: Map, key: str, hint: str) -> None:
        self._folder.warn(f"`{key}` is left out", holder.at[key], hint)

    def _expanded(self, value: Any, origin: Origin) -> Any:
        if isinstance(value, Map):
            mapping = Map()
            for key, item in value.items():
                mapping.put(key, self._expanded(item, value.at[key]), value.at[key])
            return mapping
        if isinstance(value, Seq):
            items = Seq()
            for item, at in zip(value, value.at, strict=True):
                items.add(self._expanded(item, at), at)
            return items
        if not isinstance(value, str):
            return json.dumps(value)
        if isinstance(value, Secret):
            return self._secret(value, origin)
        self._check_own_path(value, origin)
        if found := _WITHOUT_BRACES.fullmatch(value):
            hint = f"write `${{{found[1]}}}`; if the text is meant, `accept` this"
            self._folder.warn(f"${found[1]} is not expanded", origin.of_value(), hint)
        return joined(list(self._parts(value, origin.of_value())))

    def _secret(self, text: Secret, origin: Origin) -> Part:
        """It can be run with, though never locked, unless it is only a part of a text."""
        if not VARIABLE.search(text):
            return text
        found = VARIABLE.fullmatch(text)
        if found and found["name"].isidentifier():
            return Deferred({"$env": found["name"], "default": Secret(found["default"])})
        self._folder.secrets.remove(origin.of_value())
        message, hint = "a part of this text is a credential", "write that part as `${NAME}`"
        self._folder.diagnostics.append(
            Diagnostic("LITERAL_CREDENTIAL", message, origin.of_value(), hint)
        )
        return Deferred({"$secret": "invalid"})

    def _check_own_path(self, text: str, origin: Origin) -> None:
        found = re.fullmatch(rf"\$\{{{_ROOT}\}}/([^\s$]+)", text)
        if found and not self._folder.holds(inside(found[1]) or ".."):
            message = f"the plugin's locked copy has no {found[1]}"
            hint = "dot-files and node_modules are never copied; point to it in patch.yml"
            self._folder.warn(message, origin.of_value(), hint)

    def _parts(self, text: str, origin: Origin) -> Iterator[Part]:
        end = 0
        for found in VARIABLE.finditer(text):
            yield text[end : found.start()]
            yield self._variable(found, origin)
            end = found.end()
        yield text[end:]

    def _variable(self, found: re.Match[str], origin: Origin) -> Part:
        name, default = found["name"].removeprefix("env:"), found["default"]
        if place := self.place_of(name, origin):
            return place
        if asked := re.fullmatch(r"(input:|user_config\.)(.+)", name):
            name = re.sub(r"\W", "_", asked[2], flags=re.ASCII).upper()
            if asked[1] == "user_config.":
                name, default = f"CLAUDE_PLUGIN_OPTION_{name}", self._default_of(asked[2])
            message = f"nobody is asked for {found[0]}: it is read from ${name}"
            self._folder.warn(message, origin, "set that variable, and `accept` this")
        name = "HOME" if name == "userHome" else name
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            self._folder.warn(
                f"{found[0]} is not expanded", origin, "write ${NAME} or ${NAME:-default}"
            )
            return found[0]
        if default and "${" in default:
            message = f"${name} must be set: a default that holds a variable is left out"
            self._folder.warn(message, origin, "set it, or give the value in patch.yml")
            default = None
        return Deferred({"$env": name} if default is None else {"$env": name, "default": default})

    def _default_of(self, option: str) -> str | None:
        options = self._manifest.get("userConfig")
        declared = options.get(option) if isinstance(options, Map) else None
        if not isinstance(declared, Map) or declared.get("required") or declared.get("sensitive"):
            return None
        default = declared.get("default", "")
        if isinstance(default, Secret):
            return None
        return default if isinstance(default, str) else json.dumps(default)
