"""A local web page for chat, approvals and the trajectory of each session."""
