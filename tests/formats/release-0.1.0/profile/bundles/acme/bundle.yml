name: "acme"
version: 0.1.0
plugins:
  tool:
    description: Counts the words in a text.
    entry: tool:apply
    requires:
      tools: {version: ">=1,<2"}
    tools: [acme_count]
    # access: [network]  # Declare what it touches outside the sandbox; calls then need approval.
    config:
      type: object
      properties:
        min_length: {type: integer, default: 1, description: Shorter words are not counted.}
