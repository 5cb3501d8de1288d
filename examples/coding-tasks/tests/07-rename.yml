task: >-
  Rename the function get_usr to find_user everywhere. The old name must be gone.
files:
  users.py: |
    USERS = {1: "Ada", 2: "Grace"}

    def get_usr(number):
        return USERS.get(number)
  greet.py: |
    from users import get_usr

    def greet(number):
        return f"Hello, {get_usr(number)}."
  admin/report.py: |
    import users

    def names(numbers):
        return [users.get_usr(number) for number in numbers]
hidden_files:
  check.py: |
    import users
    from admin.report import names
    from greet import greet

    assert not hasattr(users, "get_usr")
    assert (users.find_user(1), greet(2), names([2, 1])) == ("Ada", "Hello, Grace.", ["Grace", "Ada"])
expect:
  command: python3 check.py
replies:
  - tool_calls: [{name: read, arguments: {file_path: users.py}}]
  - tool_calls:
      - name: edit
        arguments:
          file_path: users.py
          old_string: "get_usr"
          new_string: "find_user"
  - tool_calls: [{name: read, arguments: {file_path: greet.py}}]
  - tool_calls:
      - name: write
        arguments:
          file_path: greet.py
          content: |
            from users import find_user

            def greet(number):
                return f"Hello, {find_user(number)}."
  - tool_calls: [{name: read, arguments: {file_path: admin/report.py}}]
  - tool_calls:
      - name: edit
        arguments:
          file_path: admin/report.py
          old_string: "get_usr"
          new_string: "find_user"
  - text: I renamed it in three files.
