"""Work on a booted profile: its stored sessions, their replay, and reloading while it runs."""
