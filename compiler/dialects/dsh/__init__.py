"""DeepSeek Harness profiles, read by dsh's own looser rules into the shared row model."""
