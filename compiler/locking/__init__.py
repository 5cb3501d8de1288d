"""The lock, and the generations and pins that keep earlier ones."""
