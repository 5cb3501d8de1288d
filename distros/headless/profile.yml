name: headless
version: 1.0.0
description: A coding agent that runs one task and prints the answer.
bundles:
  - base
  - headless
