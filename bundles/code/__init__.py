"""Code Mode and workflows: programs that the model writes, run in a sandboxed process."""
