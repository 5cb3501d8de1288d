# A scenario for `tackroom test`: the task, the workspace, and what the model is to say.
task: Add a list of things to do.
replies:
  - tool_calls:
      - {name: write, arguments: {file_path: TODO.md, content: "- Write the tests.\n"}}
  - text: TODO.md has the first item.
