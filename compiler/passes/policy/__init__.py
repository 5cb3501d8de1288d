"""Enforces policy on outcomes, not on operations, so that no route gets around it."""

from .baseline import Baseline
from .enforce import check_policy
from .sources import check_source

__all__ = ["Baseline", "check_policy", "check_source"]
