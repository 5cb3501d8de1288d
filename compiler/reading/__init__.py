"""Text to values: YAML with positions, and the profile, bundle and patch formats."""
