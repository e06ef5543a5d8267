"""`python -m bandhpc` is the bandhpc command."""

from bandhpc.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
