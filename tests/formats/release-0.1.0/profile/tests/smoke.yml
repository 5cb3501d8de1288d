# A scenario for `tackroom test`: the task, the workspace, and what the model is to say.
task: Move the release to Monday.
files:
  note.txt: |
    Ship on Friday.
replies:
  - reasoning: I will find the note and read it.
    tool_calls:
      - {name: grep, arguments: {pattern: Friday}}
      - {name: read, arguments: {file_path: note.txt}}
  - tool_calls:
      - {name: edit, arguments: {file_path: note.txt, old_string: Friday, new_string: Monday}}
  - text: The note now says Monday.
