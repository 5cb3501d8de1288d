task: >-
  `python3 -m unittest` fails. Fix the code, and leave the test as it is.
files:
  pages.py: |
    def page_count(items, per_page):
        """How many pages it takes to show all the items."""
        return items // per_page
  test_pages.py: |
    import unittest

    from pages import page_count

    class PageCount(unittest.TestCase):
        def test_a_last_page_need_not_be_full(self):
            self.assertEqual(page_count(11, 5), 3)
hidden_files:
  check.py: |
    from pages import page_count

    assert [page_count(items, 5) for items in (0, 1, 5, 10, 11)] == [0, 1, 1, 2, 3]
expect:
  files: {test_pages.py: 'page_count\(11, 5\), 3'}
  command: python3 check.py
replies:
  - tool_calls: [{name: read, arguments: {file_path: pages.py}}]
  - tool_calls:
      - name: edit
        arguments:
          file_path: pages.py
          old_string: "items // per_page"
          new_string: "(items + per_page - 1) // per_page"
  - text: The count now rounds up.
