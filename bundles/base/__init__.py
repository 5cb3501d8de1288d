"""The agent loop, session stores, model adapters, and safe file and shell tools."""
