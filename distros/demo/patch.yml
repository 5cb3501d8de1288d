- insert:
    - id: scripted
      name: base/scripted
      config:
        replies:
          - reasoning: I will look at the folder first.
            tool_calls:
              - {name: glob, arguments: {pattern: "*.md"}}
          - text: >-
              Hello from tackroom. This model is scripted, so it gives this answer whatever you
              ask, but the loop, the glob call and the session log were real. For a real model,
              set DEEPSEEK_API_KEY and run `tackroom run -p headless "your task"`.
- {id: model, merge: {provider: scripted, model: demo}}
- {id: permissions, merge: {preset: read-only}}
- {id: headless, merge: {notice: "demo: the model is scripted, and no key or network is used"}}
