"""Background jobs, and the tools that read, list and kill them."""
