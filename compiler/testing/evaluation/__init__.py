"""`tackroom eval`: scenarios against the real model of each target, and what the results mean."""
