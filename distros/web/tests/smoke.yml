# A scenario for `tackroom test`: the task, the workspace, and what the model is to say.
task: Add the web page to the list of front ends.
files:
  fronts.txt: |
    terminal
replies:
  - tool_calls:
      - {name: read, arguments: {file_path: fronts.txt}}
  - tool_calls:
      - {name: edit, arguments: {file_path: fronts.txt, old_string: terminal, new_string: "terminal, web"}}
  - text: The list now names the web page.
