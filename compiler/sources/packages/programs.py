"""Installs the packages that rows run, when a row first asks."""

from collections.abc import Mapping
from pathlib import Path

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.model import Commands

from ...model.packages import NPM, Environment, PackageSpec
from .environments import Environments, short_digest
from .installer import InstallerError


class Programs:
    """A distribution's `programs`. Unless it `is_locked`, a package without pins gets the newest.

    `carried` holds those that a built command has brought, each under its digest.
    """

    def __init__(
        self,
        locked: Mapping[str, Environment],
        environments: Environments,
        *,
        is_locked: bool,
        carried: Path | None = None,
    ) -> None:
        self._locked, self.environments = locked, environments
        self._is_locked, self._carried = is_locked, carried

    def __call__(self, text: str) -> Commands:
        from . import npm, pypi

        spec, environment = PackageSpec.parse(text), self._environment(text)
        folder = self._carried_folder(environment) or self.environments.program(environment)
        commands = (npm.commands if spec.registry == NPM else pypi.commands)(spec, folder)
        namesake = commands.get(spec.name.rpartition("/")[2])
        # Two names for one entry point are one command. The launcher's last word is the name.
        distinct = {tuple(start[:-1] if len(start) > 2 else start) for start in commands.values()}
        default = namesake or (next(iter(commands.values())) if len(distinct) == 1 else None)
        return {**commands, "": default} if default else commands

    def install_all(self) -> dict[str, Commands]:
        return {text: self(text) for text in self._locked}

    def uninstalled(self) -> list[str]:
        """Raises if this machine lacks what would install or run one of the programs."""
        from . import npm, pypi

        found = []
        for text, environment in self._locked.items():
            if environment.registry == NPM:
                npm.find_program("node")
            in_home = self.environments.program_folder(environment)
            if self._carried_folder(environment) or in_home.is_dir():
                continue
            if environment.registry == NPM:
                npm.find_program("npm")
            else:
                pypi.find_uv()
            found.append(text)
        return found

    def _carried_folder(self, environment: Environment) -> Path | None:
        folder = self._carried / short_digest(environment.digest) if self._carried else None
        return folder if folder and folder.is_dir() else None

    def _environment(self, text: str) -> Environment:
        from .pins import resolved

        spec, locked = PackageSpec.parse(text), self._locked.get(text)
        if locked and locked.packages:
            return locked
        if self._is_locked:
            hint = "a built distribution runs only the packages that its lock holds"
            raise TackroomError("LOCK_DRIFT", f"{text} is not locked", hint)
        context = self.environments.context
        context.folder.mkdir(parents=True, exist_ok=True)
        context.listener.note(f"{text} is not locked yet: `tackroom lock` pins it")
        try:
            return resolved(Environment.of(spec.registry, [spec.requirement], ()), (), context)
        except InstallerError as error:
            message = f"{text} cannot be resolved:\n{error.message}"
            raise TackroomError("UNRESOLVABLE", message, "check its name and range") from None
