# A scenario for `tackroom test`: the task, the workspace, and what the model is to say.
task: Fix the greeting.
files:
  greeting.txt: |
    Helo, world.
replies:
  - tool_calls:
      - {name: read, arguments: {file_path: greeting.txt}}
  - tool_calls:
      - {name: edit, arguments: {file_path: greeting.txt, old_string: Helo, new_string: Hello}}
  - text: The greeting is spelled right now.
