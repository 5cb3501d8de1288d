name: shell
version: 1.0.0
description: A shell that keeps its folder and variables between calls.
plugins:
  shell:
    description: Runs commands in one lasting, sandboxed bash for each session.
    entry: tool:apply
    requires:
      tools: {}
      sandbox: {}
      permissions: {}
      spill: {optional: true}
    tools: [shell]
    commands: true
    config:
      type: object
      properties:
        timeout_ms: {type: integer, minimum: 1, default: 60000, description: "How long a command may take, unless the call says otherwise."}
        max_timeout_ms: {type: integer, minimum: 1, default: 600000, description: The longest that a call may ask for.}
        max_bytes: {type: integer, minimum: 1000, default: 1000000, description: "Of longer output, only the head and the tail are kept. Without a `spill` row, at most 50,000."}
