"""Reads plugins' JavaScript, and runs none of it. Only this package needs the extra `dsh`."""
