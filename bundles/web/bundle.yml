name: web
version: 1.0.0
description: A local web page for chat, approvals and the trajectory of each session.
plugins:
  frontend:
    description: Serves the page to whoever has its token, by default on 127.0.0.1.
    entry: frontend:apply
    provides: {frontend: {version: 1.0.0}}
    requires:
      agents: {}
      sessions: {}
      store: {}
      permissions: {optional: true, live: true}
      inspector: {optional: true}
      jobs: {optional: true, live: true}
      titles: {optional: true, live: true}
    dependencies: ["markdown-it-py>=3", "starlette>=0.40", "uvicorn>=0.30"]
    access: [network]
    credentials: [token]
    config:
      type: object
      properties:
        port: {type: integer, minimum: 0, maximum: 65535, default: 0, description: The port to listen on. 0 takes a free one.}
        host: {type: string, minLength: 1, default: 127.0.0.1, description: The address to listen on. One beyond loopback needs `token`.}
        token: {type: string, description: "At least 16 characters, as an `!env` or a `!file`. Without it, each launch makes and prints its own."}
        allowed_hosts:
          type: array
          items: {type: string, pattern: "^([A-Za-z0-9][A-Za-z0-9._-]*|\\[[0-9A-Fa-f:]+\\])(:[0-9]+)?$", x-form: "a host's name with an optional port, and no scheme or wildcard"}
          default: []
          description: Further names by which requests may address the server. One without a port admits any port.
      if: {required: [host], properties: {host: {type: string, not: {pattern: "^(127\\.[0-9.]+|localhost|::1)$"}}}}
      then: {required: [token]}
