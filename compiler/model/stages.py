"""The stages in which layers apply."""

from enum import Enum


class Stage(Enum):
    """In the order in which they apply. A layer's name starts with its stage, as in `cli:2`."""

    BUNDLE = "bundle"
    PROFILE = "profile"
    HOME = "home"
    CLI = "cli"


# The layers of policies that belong to no profile: a `--policy` file's, and the machine's.
GIVEN_POLICY, MACHINE_POLICY = "policy", "machine"

_BY_PREFIX = {stage.value: stage for stage in Stage}


def stage_of(layer: str) -> Stage | None:
    """None for a file that is no layer, such as a policy or the lock."""
    return _BY_PREFIX.get(layer.partition(":")[0])


def is_ancestor(layer: str) -> bool:
    return layer.startswith("profile:")


def is_late(layer: str) -> bool:
    """Say whether a layer comes after the profile's own patch, so that seals bind it."""
    return stage_of(layer) in (Stage.HOME, Stage.CLI)
