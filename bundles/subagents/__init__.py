"""Subagents: providers that run a child agent, and the tool that hands it a task."""
