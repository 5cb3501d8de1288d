task: >-
  `python3 spend.py orders.csv` crashes. It should print the sum of the column cents, for any such
  CSV file.
files:
  spend.py: |
    import sys

    with open(sys.argv[1]) as file:
        next(file)
        print(sum(int(line.split(",")[1]) for line in file))
  orders.csv: |
    item,cents
    tea,450
    "nuts, salted",300
hidden_files:
  other.csv: |
    item,cents
    "a ""big"", red
    box",1200
    string,34
  check.py: |
    import subprocess, sys

    for name, total in (("orders.csv", 750), ("other.csv", 1234)):
        assert int(subprocess.check_output([sys.executable, "spend.py", name])) == total
expect:
  command: python3 check.py
replies:
  - tool_calls: [{name: read, arguments: {file_path: spend.py}}]
  - tool_calls:
      - name: write
        arguments:
          file_path: spend.py
          content: |
            import csv
            import sys

            with open(sys.argv[1], newline="") as file:
                print(sum(int(row["cents"]) for row in csv.DictReader(file)))
  - text: A quoted comma broke it. It uses the csv module now.
