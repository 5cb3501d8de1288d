name: postgres
version: 1.0.0
description: Keeps sessions in PostgreSQL, so that any host can resume them.
plugins:
  store:
    description: All sessions in one PostgreSQL schema, with one writer for each across hosts.
    entry: store:apply
    provides: {store: {version: 1.0.0}}
    dependencies: ["psycopg[binary]>=3.2"]
    access: [network]
    config:
      type: object
      required: [dsn]
      properties:
        dsn: {type: string, minLength: 1, description: "A libpq URL or key=value string, as an `!env`."}
        schema: {type: string, pattern: "^[a-z_][a-z0-9_]{0,62}$", x-form: "up to 63 lower-case letters, digits and `_`, with no digit first", default: tackroom, description: "The schema of the tables, which are made on first use."}
        reconnect_seconds: {type: number, minimum: 0, default: 30, description: How long to wait for a server that went away.}
