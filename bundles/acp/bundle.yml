name: acp
version: 1.0.0
description: The Agent Client Protocol, to serve an editor or to use another agent as a subagent.
plugins:
  frontend:
    description: Serves one ACP client on stdin and stdout.
    entry: frontend:apply
    provides: {frontend: {version: 1.0.0}}
    requires:
      agents: {}
      sessions: {}
      permissions: {optional: true, live: true}
      mcp: {optional: true}
    dependencies: ["agent-client-protocol>=1.1"]

  subagent:
    description: Gives each task to a new process of an ACP agent, which the sandbox's mode does not bind.
    entry: subagent:apply
    provides: {subagent: {version: 1.0.0}}
    requires: {sandbox: {}}
    dependencies: ["agent-client-protocol>=1.1"]
    access: [process]
    runs: [command]
    widens: [approve]
    config:
      type: object
      required: [command]
      properties:
        command:
          type: array
          items: {type: string}
          minItems: 1
          description: The program and its arguments. It starts in the parent's folder.
        env:
          type: object
          additionalProperties: {type: string}
          default: {}
          description: Added to its environment, which has no keys or secrets unless given here.
        approve:
          type: boolean
          default: false
          description: Allow each call that the child asks about. By default each is rejected.
        startup_seconds:
          type: number
          exclusiveMinimum: 0
          default: 30
          description: How long the child may take to open a session.
