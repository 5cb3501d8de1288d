name: telemetry
version: 1.0.0
description: Sends session events to an OpenTelemetry receiver. It is off until a patch turns it on.
plugins:
  otlp:
    description: Exports session events as logs over OTLP/HTTP, through every `redactor`.
    entry: capture:apply
    requires:
      redactor: {many: true, optional: true}
    dependencies: ["opentelemetry-proto>=1.30"]
    access: [network]
    config:
      type: object
      required: [endpoint]
      properties:
        endpoint: {type: string, pattern: "^https?://[^/\\s]", x-form: an http or https URL, description: "The receiver's URL. One without a path gets `/v1/logs`."}
        headers: {type: object, additionalProperties: {type: string}, default: {}, description: "Extra HTTP headers, such as an `!env` for Authorization."}
        resource: {type: object, additionalProperties: {type: string}, default: {}, description: More attributes of the resource.}
        batch_ms: {type: integer, minimum: 0, default: 1000, description: How long a record may wait for others.}
        max_queue_bytes: {type: integer, minimum: 1, default: 33554432, description: Records that do not fit in the queue are dropped.}
        shutdown_seconds: {type: number, minimum: 0, default: 3, description: How long an exit waits for the last records.}

  redact:
    description: Withholds events by type, and masks credentials and patterns in the rest.
    entry: redact:apply
    provides: {redactor: {version: 1.0.0}}
    config:
      type: object
      properties:
        patterns: {type: array, items: {type: string, minLength: 1}, default: [], description: Regular expressions whose matches are masked.}
        withhold: {type: array, items: {type: string}, default: [], description: "Types of event that are not sent. `*` is a wildcard."}
        content: {type: boolean, default: true, description: "If false, a record keeps only numbers, flags, and names such as the tool's and the model's."}
