name: titles
version: 1.0.0
description: Gives each session a title.
plugins:
  titles:
    description: Titles a session by its first words, lets the model improve that once, and renames.
    entry: provider:apply
    provides: {titles: {version: 1.0.0}}
    requires: {model: {live: true}}
    config:
      type: object
      properties:
        generate: {type: boolean, default: true, description: Ask the model for a better title. Turn it off in a one-shot distribution.}
        input_bytes: {type: integer, minimum: 1, default: 4096, description: How much of the first message the model is shown.}
        max_tokens: {type: integer, minimum: 1, default: 64, description: The cap on the model's answer.}
        timeout_seconds: {type: number, exclusiveMinimum: 0, default: 60, description: How long the model may take.}
