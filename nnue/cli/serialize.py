"""`nnue serialize`"""

import argparse
from collections.abc import Sequence
from pathlib import Path


def run(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> int:
    parser.add_argument("source", type=Path, help="a .ckpt or .nnue file")
    parser.add_argument("target", type=Path, help="the .nnue or .ckpt file to write")
    options = parser.parse_args(arguments)

    from nnue.netfile.convert import serialize

    net = serialize(options.source, options.target)
    print(f"Wrote {options.target}: a {net.description.name} net of {options.target.stat().st_size:,} bytes")
    return 0
