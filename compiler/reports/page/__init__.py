"""The audit as one HTML page that loads nothing, and shows every value as text."""

from ..audit import Audit
from .parts import render
from .state import State

_SCRIPTS = ("state", "lists", "details", "page")


def audit_page(audit: Audit) -> str:
    return render("page", f"Audit of {audit.title}", {"state": State(audit).to_json()}, _SCRIPTS)
