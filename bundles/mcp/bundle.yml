name: mcp
version: 1.0.0
description: Tools, resources and prompts from Model Context Protocol servers, with one row for each server.
plugins:
  stdio:
    description: Starts a server as a process outside the sandbox, and offers its tools.
    entry: stdio:apply
    requires: {tools: {}, sandbox: {}, prompt: {optional: true}}
    dependencies: ["mcp>=2.4,<3"]
    access: [process, files, network]
    tools: ["mcp__{server}__*"]
    widens: [tools.allow]
    narrows: [tools.deny]
    commands: false
    packages: [package]
    runs: [command]
    config:
      type: object
      if: {not: {required: [package]}}
      then: {required: [command]}
      properties:
        package: {type: string, description: "The server's package, which the lock pins: `pypi:NAME` or `npm:NAME`, with an optional range."}
        command: {type: string, minLength: 1, description: "The program, or one of the package's commands. No shell is involved."}
        args: {type: array, items: {type: string}, default: []}
        env: {type: object, additionalProperties: {type: string}, default: {}, description: Variables to add to the scrubbed environment.}
        cwd: {type: string, description: "Where it runs. By default, where tackroom does."}
        data: {type: string, description: "A folder for the server's own files, which is made before it starts."}
        server: &server {type: string, minLength: 1, description: "The SERVER in `mcp__SERVER__TOOL`. By default, the row's id."}
        tools: &tools
          type: object
          default: {}
          description: "Which tools are offered, by the server's own names for them. `*` is a wildcard."
          additionalProperties: false
          properties:
            allow: {type: array, items: {type: string}, default: ["*"], description: Only these are offered.}
            deny: {type: array, items: {type: string}, default: [], description: "These are not, even if `allow` lists them."}
        startup_seconds: &startup {type: number, exclusiveMinimum: 0, default: 30, description: The time to connect and list the tools.}
        fail_on_startup_error: &fail {type: boolean, default: false, description: "Fail the boot, instead of going on without the tools."}
        timeout_seconds: &timeout {type: number, exclusiveMinimum: 0, default: 60, description: The time for one call.}
        reconnect_seconds: &first {type: number, minimum: 0, default: 0.5, description: The first wait before reconnecting. Each failure doubles it.}
        max_reconnect_seconds: &longest {type: number, exclusiveMinimum: 0, default: 30, description: "The longest wait, and the uptime that resets the count of failures."}
        max_reconnects: &attempts {type: integer, minimum: 0, default: 10, description: Failed reconnections after which the tools are removed.}

  http:
    description: Connects to a server over HTTP, and offers its tools.
    entry: http:apply
    requires: {tools: {}, prompt: {optional: true}, login: {optional: true}}
    dependencies: ["mcp>=2.4,<3"]
    access: [network]
    tools: ["mcp__{server}__*"]
    widens: [tools.allow]
    narrows: [tools.deny]
    credentials: [bearer_token, oauth.client_secret]
    config:
      type: object
      required: [url]
      properties:
        url: {type: string, pattern: "^https?://[^/\\s]", x-form: an http or https URL, description: The server's MCP endpoint.}
        bearer_token: {type: [string, "null"], description: "An `!env` reference, sent as `Authorization: Bearer`."}
        headers: {type: object, additionalProperties: {type: string}, default: {}, description: Extra HTTP headers.}
        transport: {enum: [auto, streamable, sse], default: auto, description: "`auto` tries streamable HTTP, and then the older SSE."}
        oauth:
          type: object
          description: "For `tackroom login`, where the server's own settings do not suffice."
          additionalProperties: false
          dependentRequired: {client_id: [issuer], client_secret: [client_id]}
          properties:
            scopes: {type: array, items: {type: string, pattern: "^\\S+$"}, description: "What to ask for. By default, what the server suggests."}
            issuer: {type: string, description: The authorization server to use.}
            client_id: {type: string, minLength: 1, description: A client that is registered with `issuer`.}
            client_secret: {type: string, description: "An `!env` reference to that client's secret."}
            redirect_uri: {type: string, description: "The loopback address that is registered for it, with its port."}
        server: *server
        tools: *tools
        startup_seconds: *startup
        fail_on_startup_error: *fail
        timeout_seconds: *timeout
        reconnect_seconds: *first
        max_reconnect_seconds: *longest
        max_reconnects: *attempts

  editor:
    description: Starts the stdio servers that an editor sends for a session. No lock names them.
    entry: editor:apply
    provides: {mcp: {version: 1.0.0}}
    requires: {tools: {}, sandbox: {}, prompt: {optional: true}}
    dependencies: ["mcp>=2.4,<3"]
    access: [process, files, network]
    tools: ["mcp__*"]
    reads: [the tools of servers that an editor sends]
    commands: false
    config:
      type: object
      properties:
        startup_seconds: *startup
        timeout_seconds: *timeout
        reconnect_seconds: *first
        max_reconnect_seconds: *longest
        max_reconnects: *attempts
