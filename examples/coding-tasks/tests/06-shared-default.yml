task: >-
  Items from one customer's cart show up in the next new cart. Find out why, and fix it.
files:
  cart.py: |
    class Cart:
        def __init__(self, items=[]):
            self.items = items

        def add(self, item):
            self.items.append(item)
hidden_files:
  check.py: |
    from cart import Cart

    first = Cart()
    first.add("tea")
    assert (first.items, Cart().items, Cart(["jam"]).items) == (["tea"], [], ["jam"])
expect:
  command: python3 check.py
replies:
  - tool_calls: [{name: read, arguments: {file_path: cart.py}}]
  - tool_calls:
      - name: edit
        arguments:
          file_path: cart.py
          old_string: "items=[]):\n        self.items = items"
          new_string: "items=()):\n        self.items = list(items)"
  - text: All carts shared one default list. Each has its own now.
