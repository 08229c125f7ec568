"""Races the shipped operators against PyTorch, or against another checkout. `--help` says how."""

import sys

if __name__ == "__main__":
    # Each worker runs this file's top level, and one that serves a baseline must not get our opsmith from it.
    from harness.cli import main

    sys.exit(main())
