name: subagents
version: 1.0.0
description: Hands tasks to child agents, in this process or as an external command.
plugins:
  spawn:
    description: Runs a child that starts with no history.
    entry: local:spawn
    provides:
      subagent:
        version: 1.0.0
        features: &local_features [persona, model, output_schema, tool_filter, depth_limit, continuation]
    requires: &local_needs
      agents: {}
      sessions: {}
      prompt: {}
      tools: {}
      permissions: {optional: true}
    config: &local_config
      type: object
      properties:
        max_depth: {type: integer, minimum: 1, default: 3, description: How deep children of children may go.}

  fork:
    description: Runs a child that starts with its parent's finished turns.
    entry: local:fork
    provides:
      subagent: {version: 1.0.0, features: *local_features, fallback: true}
    requires: *local_needs
    config: *local_config

  command:
    description: Runs another agent's command in the sandbox, with the task on stdin and the answer on stdout.
    entry: command:apply
    runs: [command]
    provides:
      subagent: {version: 1.0.0, fallback: true}
    requires: {sandbox: {}}
    config:
      type: object
      required: [command]
      properties:
        command: {type: array, minItems: 1, items: {type: string}, description: "The program and its arguments, such as `[claude, -p]`. No shell reads them."}
        env: {type: object, additionalProperties: {type: string}, default: {}, description: "Variables to add, such as a key by `!env`. The command inherits no credential."}
        timeout_seconds: {type: number, exclusiveMinimum: 0, default: 1800, description: The longest that one task may take.}
        max_bytes: {type: integer, minimum: 1000, default: 1000000, description: "Of a longer answer, only this much of the end is kept."}

  tool:
    description: A tool that hands a task to the bound provider, and returns the child's answer.
    entry: tool:apply
    requires:
      tools: {}
      jobs: {optional: true}
      subagent:
        features:
          - {when_config: persona}
          - {when_config: model}
          - {when_config: output_schema}
          - {when_config: tool_filter}
          - {when_config: depth_limit}
          - {when_config: continuation}
    tools: ["{name}"]
    tool_names: [tool_filter.allow, tool_filter.deny]
    model_reads: {config: [description, persona, output_schema]}
    config:
      type: object
      properties:
        name: {type: string, pattern: "^[A-Za-z0-9_-]{1,64}$", x-form: "up to 64 letters, digits, `_` and `-`", description: "The tool's name. By default, the row's id."}
        description:
          description: Tells the model when to use this subagent.
          type: string
          default: >-
            Hand a task to another agent that works in the same folder, and get its final answer.
            Use it for work whose details you need not see. Put all that it must know in the
            prompt. Several calls in one reply run at the same time.
        persona: {type: string, description: Replaces the `persona` section of the child's system text.}
        model: {type: string, description: "A model of the parent's provider. By default, the parent's model."}
        output_schema: {type: object, additionalProperties: true, description: A JSON Schema that every answer must fit.}
        tool_filter:
          description: "Hides tools from the child. `*` is a wildcard, and `deny` beats `allow`."
          type: object
          properties:
            allow: {type: array, items: {type: string}}
            deny: {type: array, items: {type: string}}
            inherit_deny: {type: boolean, description: "Whether `deny` also holds for the agents that the child starts, at any depth."}
        depth_limit: {type: integer, minimum: 1, description: "The deepest that this tool's child may be. The user's own agent is at 0."}
        continuation: {type: boolean, default: false, description: Lets the parent give a child further tasks.}
