"""Which Python a distribution runs on: this one, or one that has its locked packages."""

from pathlib import Path
from typing import NamedTuple

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.model import Distribution

from ..locking.document import record_of
from ..model.packages import Environment
from ..sources.packages.environments import Environments, not_synced
from ..sources.packages.programs import Programs


class Elsewhere(NamedTuple):
    """Another Python, and the distribution as it can be handed to that.

    Whoever goes there must keep `gc` from the `folders` in `home`, as `holder` does meanwhile.
    """

    python: Path
    distribution: Distribution
    home: Path
    folders: list[Path]
    holder: object


def elsewhere(distribution: Distribution, environments: Environments) -> Elsewhere | None:
    """Make the environment that a distribution needs, unless this process has its packages."""
    environment = _locked_packages(distribution)
    if not environments.venv_folder(environment).is_dir() and not _differs(distribution):
        return None
    python = environments.venv(environment)
    roots = (content.root for content in distribution.contents.values())
    folders = [root for root in roots if root and root.is_relative_to(environments.root.parent)]
    if isinstance(programs := distribution.programs, Programs):
        # The other Python has no uv to install them with.
        distribution = distribution.situated(programs=programs.install_all().__getitem__)
        folders += programs.environments.held
    home, folders = environments.root.parent, folders + environments.held
    return Elsewhere(python, distribution, home, folders, (environments, programs))


def uninstalled(distribution: Distribution, environments: Environments) -> list[str]:
    from ..sources.packages.pypi import find_uv

    found = []
    if distribution.is_locked and "python" in distribution.manifest.document:
        folder = environments.venv_folder(_locked_packages(distribution))
        if not folder.is_dir() and _differs(distribution):
            find_uv()
            found.append("the locked Python packages")
    if isinstance(distribution.programs, Programs):
        found += distribution.programs.uninstalled()
    if found and environments.context.offline:
        raise not_synced(found[0])
    return found


def require_here(distribution: Distribution) -> None:
    """For a program that boots in its own process, and so cannot go elsewhere."""
    from ..sources.packages.present import differences

    if found := differences(_locked_packages(distribution)):
        message = f"this process does not have the locked Python packages: {'; '.join(found)}"
        hint = (
            "install those versions, or run your program with the Python that `tackroom sync` names"
        )
        raise TackroomError("PACKAGES_DIFFER", message, hint)


def _differs(distribution: Distribution) -> bool:
    from ..sources.packages.present import differences

    _check_packages(distribution)
    return bool(differences(_locked_packages(distribution)))


def _check_packages(distribution: Distribution) -> None:
    """Raise unless the locked packages are all that the enabled rows and tackroom need."""
    from ..sources.packages.present import check_sufficient

    if not (environment := _locked_packages(distribution)).packages:
        raise TackroomError(
            "NO_LOCK", "the Python packages are not locked yet", "run `tackroom lock`"
        )
    rows = distribution.manifest.rows.values()
    check_sufficient(
        environment, {text for row in rows for text in row.declaration.get("dependencies", ())}
    )


def _locked_packages(distribution: Distribution) -> Environment:
    return record_of(distribution.manifest.document["python"], Environment)
