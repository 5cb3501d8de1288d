"""Agent presets: named groups of rows, of which each session has one."""
