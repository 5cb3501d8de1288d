task: >-
  The function add in calc.py subtracts. Make it add.
files:
  calc.py: |
    def add(a, b):
        return a - b
hidden_files:
  check.py: |
    from calc import add

    assert [add(2, 3), add(-1, 1), add(0, 7)] == [5, 0, 7]
expect:
  command: python3 check.py
replies:
  - tool_calls: [{name: read, arguments: {file_path: calc.py}}]
  - tool_calls:
      - name: edit
        arguments:
          file_path: calc.py
          old_string: "a - b"
          new_string: "a + b"
  - text: It adds now.
