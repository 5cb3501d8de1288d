name: presets
version: 1.0.0
description: The agent presets standard, code and minimal. The preset code needs the bundle `code`.
plugins:
  preset:
    description: Lists the group that holds it as a preset, and chooses which outer tools its agents keep.
    entry: preset:apply
    requires: {tools: {}, presets: {optional: true}}
    tool_names: [keep, hide]
    config:
      type: object
      properties:
        description: {type: string, default: "", description: One line for a list of presets.}
        keep: {type: array, items: {type: string}, default: ["*"], description: "The tools that stay. `*` is a wildcard."}
        hide: {type: array, items: {type: string}, default: [], description: The tools that go even so.}

  chooser:
    description: Lets a front end list the presets, and switch a session that has not begun.
    entry: chooser:apply
    provides: {presets: {version: 1.0.0}}
    requires: {sessions: {}}
