name: web
version: 1.0.0
description: A coding agent in a local web page, with the trajectory of each session.
bundles:
  - base
  - web
  - titles
  - jobs
  - skills
  - subagents
