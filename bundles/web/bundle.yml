name: web
version: 1.0.0
description: A local web page for chat, approvals and the trajectory of each session.
plugins:
  frontend:
    description: Serves the page on 127.0.0.1, to whoever has the token that it prints.
    entry: frontend:apply
    provides: {frontend: {version: 1.0.0}}
    requires:
      agents: {}
      sessions: {}
      store: {}
      permissions: {optional: true, live: true}
      inspector: {optional: true}
    dependencies: ["starlette>=0.40", "uvicorn>=0.30"]
    access: [network]
    config:
      type: object
      properties:
        port: {type: integer, minimum: 0, maximum: 65535, default: 0, description: The port to listen on. 0 takes a free one.}
