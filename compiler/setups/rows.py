"""Makes rows of what a set-up holds. Only this file knows which shipped plugins serve them."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from tackroom.runtime.validation import Deferred

from ..model.layers import Layer
from ..model.origins import Origin
from ..model.values import Map, Seq
from ..reading.bundle import Need
from .folder import Folder
from .launchers import as_package

# Other agents' names for the shipped tools.
TOOLS = {
    "Read": ["read"],
    "NotebookRead": ["read"],
    "Write": ["write"],
    "Edit": ["edit"],
    "MultiEdit": ["edit"],
    "Glob": ["glob"],
    "LS": ["glob"],
    "Grep": ["grep"],
    "Bash": ["bash"],
    "BashOutput": ["job_output"],
    "TaskOutput": ["job_output"],
    "KillShell": ["job_kill"],
    "KillBash": ["job_kill"],
    "TaskStop": ["job_kill"],
    "WebFetch": ["web_fetch"],
    "WebSearch": ["web_search"],
    "Skill": ["skill"],
    "Task": ["subagent"],
    "Agent": ["subagent"],
}
# Other ways to do what a tool does, which denying it must cover too.
STAND_INS = {"bash": ["shell"]}

Part = str | Deferred


class Rows:
    """`servers` has the id of each server's row, by the server's own name."""

    def __init__(self, folder: Folder, *, locks_packages: bool) -> None:
        self.servers: dict[str, str] = {}
        self._folder, self._locks_packages = folder, locks_packages
        self._rows: dict[str, tuple[Map, Origin]] = {}
        self._ids: set[str] = set()
        self._needs: dict[str, Origin] = {}
        self._paths: list[tuple[Deferred, Origin]] = []

    def claim_id(self, name: str, kind: str) -> str:
        """No prefix could tell two parts of one set-up apart, so the later gets its kind added."""
        plain = re.sub(r"[^A-Za-z0-9_-]+", "-", name).strip("-") or "unnamed"
        row_id = (self._folder.source.prefix or "") + plain
        while row_id in self._ids:
            row_id += f"-{kind}"
        self._ids.add(row_id)
        return row_id

    @cached_property
    def skills_id(self) -> str:
        return self.claim_id(f"{self._folder.name.removesuffix('-skills')}-skills", "set")

    def path(self, origin: Origin, inner: str = ".") -> Deferred:
        """A place in the set-up's locked copy."""
        reference = Deferred({"$path": inner})
        self._paths.append((reference, origin))
        return reference

    def data(self) -> Deferred:
        """A folder that the set-up may write to, and that outlasts its versions."""
        return Deferred({"$home": f"plugin-data/{self._folder.name}"})

    def add_server(self, name: str, config: Map, origin: Origin, *, disabled: bool = False) -> None:
        """It replaces an earlier one of that name."""
        if self._locks_packages and "command" in config:
            config = as_package(config, self._folder)
        if name in self.servers:
            earlier, at = self._rows[self.servers[name]]
            if earlier["config"] != config:
                message = f"this {name!r} is left out: the server at {origin} replaces it"
                self._folder.warn(message, at, "remove one of the two, or rename it")
        else:
            self.servers[name] = self.claim_id(name, "server")
        plugin = "mcp/http" if "url" in config else "mcp/stdio"
        row = self._add(self.servers[name], plugin, config, origin)
        if disabled:
            row.put("disabled", True, origin)

    def add_agent(self, row_id: str, config: Map, origin: Origin) -> None:
        row = self._add(row_id, "subagents/tool", config, origin)
        row.put("bind", mapping(origin, subagent="subagent-spawn"), origin)

    def add_skills(self, skills: Mapping[str, Origin], commands: Mapping[str, Origin]) -> None:
        if not (origin := next(iter({**skills, **commands}.values()), None)):
            return
        name = self._folder.name
        config = mapping(origin, name=name, root=self.path(origin), data=self.data())
        for key, files in (("skills", skills), ("commands", commands)):
            listed = Seq()
            for file, at in files.items():
                listed.add(file, at)
            if listed:
                config.put(key, listed, listed.at[0])
        self._add(self.skills_id, "skills/set", config, origin)

    def needs(self) -> tuple[Need, ...]:
        return tuple(Need(name, "", None, origin) for name, origin in self._needs.items())

    def layer(self, origin: Origin) -> Layer:
        entries, rows, folder = Seq(), Seq(), self._folder
        for row, at in self._rows.values():
            rows.add(row, at)
        if rows:
            entries.add(mapping(origin, insert=rows), origin)
        return Layer(origin.source, entries, folder.diagnostics, folder.secrets, self._paths)

    def _add(self, row_id: str, plugin: str, config: Map, origin: Origin) -> Map:
        self._needs.setdefault(plugin.partition("/")[0], origin)
        row = mapping(origin, id=row_id, name=plugin, config=config)
        self._rows[row_id] = row, origin
        return row


def mapping(origin: Origin, **values: Any) -> Map:
    made = Map()
    for key, value in values.items():
        made.put(key, value, origin)
    return made


def joined(parts: list[Part]) -> Part:
    """Texts and references as one value."""
    kept = [part for part in parts if part]
    if all(isinstance(part, str) for part in kept):
        return "".join(map(str, kept))
    return kept[0] if len(kept) == 1 else Deferred({"$join": kept})
