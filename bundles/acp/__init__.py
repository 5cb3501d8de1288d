"""The Agent Client Protocol: a front end for editors, and a subagent provider."""
