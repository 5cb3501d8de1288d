name: acp
version: 1.0.0
description: A coding agent for editors that speak the Agent Client Protocol.
bundles:
  - base
  - acp
  - mcp
  - skills
