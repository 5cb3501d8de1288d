"""The lock's JSON, the generations that keep earlier locks, and rollback."""
