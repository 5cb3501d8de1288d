task: >-
  `python3 main.py` stops with an ImportError. Make it print the invoice, and keep each function
  in its module.
files:
  main.py: |
    from shop.orders import invoice

    print(invoice([250, 100]))
  shop/orders.py: |
    from shop.money import spell

    CURRENCY = "EUR"

    def invoice(prices):
        return f"Total: {spell(sum(prices))}"
  shop/money.py: |
    from shop.orders import CURRENCY

    def spell(cents):
        return f"{cents / 100:.2f} {CURRENCY}"
hidden_files:
  check.py: |
    import subprocess, sys

    def output(*arguments):
        return subprocess.check_output([sys.executable, *arguments], text=True).strip()

    assert output("main.py") == "Total: 3.50 EUR"
    assert output("-c", "from shop.money import spell; print(spell(5))") == "0.05 EUR"
    assert output("-c", "from shop.orders import invoice; print(invoice([]))") == "Total: 0.00 EUR"
expect:
  command: python3 check.py
replies:
  - tool_calls: [{name: read, arguments: {file_path: shop/money.py}}]
  - tool_calls:
      - name: edit
        arguments:
          file_path: shop/money.py
          old_string: "from shop.orders import CURRENCY"
          new_string: "CURRENCY = \"EUR\""
  - tool_calls: [{name: read, arguments: {file_path: shop/orders.py}}]
  - tool_calls:
      - name: edit
        arguments:
          file_path: shop/orders.py
          old_string: "CURRENCY = \"EUR\"\n\n"
          new_string: ""
  - text: The modules imported each other. CURRENCY now lives in shop/money.py.
