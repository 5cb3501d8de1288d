"""Set-ups that were written for other agents, read as bundles: plugins, skills and `.mcp.json`."""

from .recognising import read_setup

__all__ = ["read_setup"]
