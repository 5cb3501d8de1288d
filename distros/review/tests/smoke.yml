# A scenario for `tackroom test`: the task, the workspace, and what the model is to say.
task: Review mean.py.
files:
  mean.py: |
    def mean(values):
        return sum(values) / len(values)
replies:
  - tool_calls:
      - {name: read, arguments: {file_path: mean.py}}
  - text: "mean.py:2 divides by zero for an empty list."
