task: >-
  Give head.py an option --lines N, for how many lines it prints. The default stays 3.
files:
  head.py: |
    import argparse
    import sys

    parser = argparse.ArgumentParser(description="Print the first lines of the input.")
    parser.parse_args()
    sys.stdout.writelines(sys.stdin.readlines()[:3])
hidden_files:
  check.py: |
    import subprocess, sys

    def head(*options):
        command = [sys.executable, "head.py", *options]
        return subprocess.check_output(command, input="a\nb\nc\nd\n", text=True).split()

    assert head() == ["a", "b", "c"]
    assert head("--lines", "1") == ["a"]
    assert head("--lines", "0") == []
expect:
  command: python3 check.py
replies:
  - tool_calls: [{name: read, arguments: {file_path: head.py}}]
  - tool_calls:
      - name: edit
        arguments:
          file_path: head.py
          old_string: "parser.parse_args()\nsys.stdout.writelines(sys.stdin.readlines()[:3])"
          new_string: "parser.add_argument(\"--lines\", type=int, default=3)\nsys.stdout.writelines(sys.stdin.readlines()[: parser.parse_args().lines])"
  - text: I added --lines.
