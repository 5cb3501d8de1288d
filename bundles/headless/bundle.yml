name: headless
version: 1.0.0
description: Runs one task and prints the answer.
plugins:
  frontend:
    description: Runs one turn. The answer goes to stdout, and progress to stderr.
    entry: frontend:apply
    provides: {frontend: {version: 1.0.0}}
    requires: {agents: {}, sessions: {}}
    config:
      type: object
      properties:
        notice: {type: string, description: A line for stderr before the turn starts.}
