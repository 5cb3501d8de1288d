task: >-
  Implement slugify in slug.py as its docstring says.
files:
  slug.py: |
    def slugify(title):
        """Lower-case a title, and join its runs of ASCII letters and digits with hyphens."""
        raise NotImplementedError
hidden_files:
  check.py: |
    from slug import slugify

    assert slugify("Hello, World!") == "hello-world"
    assert slugify("  Top_10 -- tips ") == "top-10-tips"
    assert slugify("?!") == ""
expect:
  command: python3 check.py
replies:
  - tool_calls: [{name: read, arguments: {file_path: slug.py}}]
  - tool_calls:
      - name: write
        arguments:
          file_path: slug.py
          content: |
            import re

            def slugify(title):
                """Lower-case a title, and join its runs of ASCII letters and digits with hyphens."""
                return "-".join(re.findall("[a-z0-9]+", title.lower()))
  - text: I implemented slugify.
