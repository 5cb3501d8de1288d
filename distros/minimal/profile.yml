name: minimal
version: 1.0.0
description: A shell and an editor, and nothing else.
bundles:
  - base
  - headless
