"""`python -m tackroom`, which is the `tackroom` command."""

import sys

if __name__ == "__main__":
    # `-m` puts the current folder first on the path, where a checkout's `yaml.py` would be run.
    if not sys.flags.safe_path:
        del sys.path[0]

    from tackroom.compiler.cli import main

    main()
