"""Train a net: the same as `nnue train`."""

import sys

from nnue.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
