"""Artifacts: the archive, its bill of materials, and the wheel."""
