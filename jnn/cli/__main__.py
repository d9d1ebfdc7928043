"""`python -m jnn.cli`, for where the `jnn` script is not on the path."""

from jnn.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
