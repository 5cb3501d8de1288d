name: skills
version: 1.0.0
description: Instructions that the model loads when a task calls for them.
plugins:
  skills:
    description: Lists the skills for the model, and loads one when it or the user asks.
    entry: skills:apply
    requires: {tools: {}}
    tools: [skill]
    reads: ["skills in the workspace and the home, as in `.claude/skills` and `~/.agents/skills`"]
    model_reads: {config: [roots, project_roots, user_roots]}
    config:
      type: object
      properties:
        roots:
          description: "Folders of skills, usually `!path` values. The first with a name wins."
          type: array
          items: {type: string, minLength: 1}
          default: []
          x-holds: skill-folders
        project_roots:
          description: Folders under the project's root. Their skills win over those of `roots`.
          type: array
          items: {type: string, minLength: 1}
          default: [.tackroom/skills, .agents/skills, .claude/skills]
        user_roots:
          description: The user's own folders. Every other skill wins over theirs.
          type: array
          items: {type: string, minLength: 1}
          default: [~/.agents/skills]

  set:
    description: Hands the skills and commands of one plugin or collection to the `skills` row.
    entry: sets:apply
    model_reads: {config: [root, skills, commands]}
    config:
      type: object
      required: [name, root]
      properties:
        name: {type: string, pattern: "^[^\\s/]+$", x-form: a name without spaces, description: "Where two sets share a skill's name, each is called `NAME:SKILL`."}
        root: {type: string, minLength: 1, description: "The folder, usually a `!path`. It is `${CLAUDE_PLUGIN_ROOT}` in their texts."}
        data: {type: string, minLength: 1, description: "`${CLAUDE_PLUGIN_DATA}` in their texts."}
        skills: {type: array, items: {type: string, minLength: 1}, default: [], x-holds: skill-files, description: "Each skill's file, from `root`."}
        commands: {type: array, items: {type: string, minLength: 1}, default: [], x-holds: command-files, description: "Files of skills that only the user invokes, by the file's name."}
