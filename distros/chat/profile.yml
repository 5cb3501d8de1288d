name: chat
version: 1.0.0
description: A coding agent that you talk to in the terminal.
bundles:
  - base
  - chat
  - titles
  - jobs
  - skills
  - subagents
