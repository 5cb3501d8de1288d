task: >-
  Run `python3 total.py`, and tell me the number that it prints.
files:
  total.py: |
    print(sum(n**3 for n in range(7, 60, 4)))
expect:
  answer_matches: '\b863,?478\b'
replies:
  - tool_calls:
      - name: bash
        arguments:
          command: "python3 total.py"
  - text: It prints 863478.
