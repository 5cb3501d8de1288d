"""Permissions, approval and the sandbox."""
