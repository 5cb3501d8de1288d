name: code
version: 1.0.0
description: Code Mode and workflows, in which the model writes Python that calls tools or subagents.
plugins:
  runner:
    description: Runs each program in a fresh process, in the session's sandbox.
    entry: runner:apply
    provides: {code-runner: {version: 1.0.0}}
    requires: {sandbox: {}}
    config:
      type: object
      properties:
        cpu_seconds: {type: integer, minimum: 1, default: 60, description: CPU time for one process. Waiting uses none.}
        max_bytes: {type: integer, minimum: 1000, default: 67108864, description: "The cap on printed output, and on each value that enters or leaves a program."}

  mode:
    description: Lets the model call tools from a Python program, against generated stubs.
    entry: mode:apply
    requires: {code-runner: {}, tools: {}, prompt: {}}
    tools: [run_code]
    config:
      type: object
      properties:
        presentation: {enum: [native, code, both], default: both, description: "What the model is offered: the tools themselves, only `run_code`, or both."}
        wall_seconds: {type: number, exclusiveMinimum: 0, default: 600, description: "Time for one program, with its calls and their approvals."}

  workflow:
    description: Runs a script that hands work to subagents. With no provider of those, it offers no tool.
    entry: workflow:apply
    requires:
      code-runner: {}
      tools: {}
      spill: {optional: true}
      # It uses the first that fits, so that a profile with several needs no `bind`.
      subagent: {optional: true, many: true}
    tools: [workflow]
    config:
      type: object
      properties:
        max_agents: {type: integer, minimum: 1, default: 1000, description: Children in one run.}
        max_concurrency: {type: integer, minimum: 1, default: 8, description: Children that run at once.}
        max_items: {type: integer, minimum: 1, default: 4096, description: Items in one `parallel` or `pipeline`.}
        max_result_characters: {type: integer, minimum: 1000, default: 50000, description: The cap on what the model gets back.}
        wall_seconds: {type: number, exclusiveMinimum: 0, default: 14400, description: "Time for one run, with its children."}
