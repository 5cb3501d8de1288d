task: >-
  merge in spans.py gives wrong results for some inputs. Make it do all that its docstring says.
files:
  spans.py: |
    def merge(spans):
        """Join the (start, end) pairs that overlap or touch, and give a sorted list of tuples.

        The pairs may come in any order. The argument is left as it was.
        """
        merged = []
        for start, end in spans:
            if merged and start < merged[-1][1]:
                merged[-1] = (merged[-1][0], end)
            else:
                merged.append((start, end))
        return merged
hidden_files:
  check.py: |
    from spans import merge

    given = [(8, 9), (1, 5), (2, 3), (5, 6)]
    assert merge(given) == [(1, 6), (8, 9)]
    assert given == [(8, 9), (1, 5), (2, 3), (5, 6)]
    assert merge([]) == []
expect:
  command: python3 check.py
replies:
  - tool_calls: [{name: read, arguments: {file_path: spans.py}}]
  - tool_calls:
      - name: edit
        arguments:
          file_path: spans.py
          old_string: "in spans:"
          new_string: "in sorted(spans):"
  - tool_calls:
      - name: edit
        arguments:
          file_path: spans.py
          old_string: "start < merged"
          new_string: "start <= merged"
  - tool_calls:
      - name: edit
        arguments:
          file_path: spans.py
          old_string: "[0], end)"
          new_string: "[0], max(end, merged[-1][1]))"
  - text: It now sorts, joins spans that touch, and keeps the later end.
