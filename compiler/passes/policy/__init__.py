"""Enforces policy on outcomes, not on operations, so that no route gets around it."""

from .enforce import check_policy
from .sources import check_source

__all__ = ["check_policy", "check_source"]
