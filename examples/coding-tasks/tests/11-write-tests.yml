task: >-
  Write unittest tests for is_leap in test_leap.py. They must pass, and catch a mistake in any of
  its rules.
files:
  leap.py: |
    def is_leap(year):
        return year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
hidden_files:
  check.py: |
    import pathlib, shutil, subprocess, sys

    def passes(rule):
        shutil.rmtree("__pycache__", ignore_errors=True)
        pathlib.Path("leap.py").write_text(f"def is_leap(year):\n    return {rule}\n")
        return subprocess.run([sys.executable, "-m", "unittest", "test_leap"]).returncode == 0

    assert passes("year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)")
    for wrong in (
        "year % 4 == 0",
        "year % 4 == 0 and year % 100 != 0",
        "year % 100 != 0 or year % 400 == 0",
        "year % 400 == 0",
    ):
        assert not passes(wrong), f"the tests miss: {wrong}"
expect:
  command: python3 check.py
replies:
  - tool_calls:
      - name: write
        arguments:
          file_path: test_leap.py
          content: |
            import unittest

            from leap import is_leap

            class Leap(unittest.TestCase):
                def test_each_rule(self):
                    for year, wanted in {2023: False, 2024: True, 1900: False, 2000: True}.items():
                        self.assertEqual(is_leap(year), wanted, year)
  - text: I wrote a case for each rule.
