"""The `test` command: scripted scenarios, and their snapshots."""
