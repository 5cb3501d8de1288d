"""Model adapters, and the retrying of failed requests."""
