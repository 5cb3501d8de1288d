"""The plugin kernel: scopes, hooks, registries and boot."""
