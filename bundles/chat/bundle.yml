name: chat
version: 1.0.0
description: A conversation in the terminal.
plugins:
  frontend:
    description: Streams replies, shows tool calls and diffs, asks for approval and takes /commands.
    entry: frontend:apply
    provides: {frontend: {version: 1.0.0}}
    requires:
      agents: {}
      sessions: {}
      compaction: {optional: true, live: true}
      permissions: {optional: true, live: true}
      titles: {optional: true, live: true}
      inspector: {optional: true}
    config:
      type: object
      properties:
        history_file:
          type: string
          description: Keeps what was typed, for the arrow keys and Ctrl-R. Without it, nothing is kept.
        show_reasoning:
          type: boolean
          default: true
          description: Show the model's reasoning, dimmed. It is logged either way.
        result_lines:
          type: integer
          minimum: 0
          default: 6
          description: How many lines of a tool's result are shown. A diff is shown whole.
        replay_turns:
          type: integer
          minimum: 1
          default: 50
          description: How many of its last turns a resumed session shows.
