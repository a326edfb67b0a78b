"""`nnue eval`"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from nnue.cli.nets import add_net, open_net


def run(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> int:
    add_net(parser)
    parser.add_argument("--fens", type=Path, required=True, metavar="FILE", help="one FEN a line")
    options = parser.parse_args(arguments)

    from nnue.board.fen import read_fens

    fens, records = read_fens(options.fens)
    evaluation = open_net(options).evaluate(records)
    print("fen", *evaluation._fields, sep="\t")
    for row in zip(fens, *(column.tolist() for column in evaluation), strict=True):
        print(*row, sep="\t")
    return 0
