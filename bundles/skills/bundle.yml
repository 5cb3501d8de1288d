name: skills
version: 1.0.0
description: Instructions that the model loads when a task calls for them.
plugins:
  skills:
    description: Lists the skills for the model, and loads one when it or the user asks.
    entry: skills:apply
    requires: {tools: {}}
    tools: [skill]
    reads: [skills in the workspace and the home]
    model_reads: {config: [roots, project_roots]}
    config:
      type: object
      properties:
        roots:
          description: "Folders of skills, usually `!path` values. The first with a name wins."
          type: array
          items: {type: string, minLength: 1}
          default: []
        project_roots:
          description: Folders under the project's root. Their skills win over those of `roots`.
          type: array
          items: {type: string, minLength: 1}
          default: [.tackroom/skills, .agents/skills]
