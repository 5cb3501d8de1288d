# One program makes five calls, and the model sees only what it prints and returns.
task: Move every release to Monday.
files:
  api.txt: |
    Ship the API on Friday.
  app.txt: |
    Ship the app on Friday.
replies:
  - tool_calls:
      - name: run_code
        arguments:
          description: Change the day in each note
          code: |
            found = await tools.grep(pattern="Friday")
            paths = [match["path"] for match in found["matches"]]
            for path in paths:
                await tools.read(file_path=path)
                await tools.edit(file_path=path, old_string="Friday", new_string="Monday")
                print("changed", path)
            return {"changed": len(paths)}
  - text: Both notes now say Monday.
