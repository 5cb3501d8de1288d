task: >-
  Create the file hello.py, which prints Hello, world!
hidden_files:
  check.py: |
    import subprocess, sys

    assert subprocess.check_output([sys.executable, "hello.py"], text=True) == "Hello, world!\n"
expect:
  command: python3 check.py
replies:
  - tool_calls:
      - name: write
        arguments:
          file_path: hello.py
          content: |
            print("Hello, world!")
  - text: I wrote hello.py.
