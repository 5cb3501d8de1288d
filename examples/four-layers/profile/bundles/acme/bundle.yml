name: acme
version: 1.0.0
plugins:
  tickets:
    description: Lists open tickets.
    entry: tickets:apply
    requires: {tools: {version: ">=1,<2"}}
    tools: [tickets]
    config:
      type: object
      properties:
        limit: {type: integer, minimum: 1, default: 20}
