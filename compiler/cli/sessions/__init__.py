"""The `session` commands."""
