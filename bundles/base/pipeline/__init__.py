"""The tool registry, the stages that each call passes, and their scheduler."""
