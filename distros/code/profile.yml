name: code
version: 1.0.0
description: A coding agent that calls its tools and subagents from Python programs.
bundles:
  - base
  - headless
  - code
  - subagents
