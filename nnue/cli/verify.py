"""`nnue verify`"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from nnue.cli.nets import add_net
from nnue.errors import UserError, require

_MOST_POSITIONS = 100_000
_MOST_SHOWN = 5


def run(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> int:
    add_net(parser)
    parser.add_argument("--engine", required=True, metavar="PATH", help="the Stockfish release that the net is for")
    parser.add_argument("--positions", type=int, default=1000, help="how many random positions (default: 1000)")
    parser.add_argument("--fens", type=Path, metavar="FILE", help="use these instead: one FEN a line")
    options = parser.parse_args(arguments)
    require(1 <= options.positions <= _MOST_POSITIONS, "--positions", options.positions, f"from 1 to {_MOST_POSITIONS}")

    import chess

    from nnue.board.fen import read_fens
    from nnue.engine.program import find_engine
    from nnue.engine.verify import varied_positions, verify
    from nnue.netfile.convert import load_net

    program, fens = find_engine(options.engine), options.fens and read_fens(options.fens)[0]
    if fens and len(fens) > _MOST_POSITIONS:
        raise UserError(f"{options.fens}: has {len(fens)} positions, and the limit is {_MOST_POSITIONS}")
    boards, count = (map(chess.Board, fens), len(fens)) if fens else (varied_positions(), options.positions)
    name, comparisons = verify(load_net(options.net, options.release), options.net, program, boards, count)
    wrong = [each for each in comparisons if each.predicted != each.printed]
    for each in wrong[:_MOST_SHOWN]:
        print(f"{each.fen}: predicted {each.predicted}, printed {each.printed}")
    if len(comparisons) < count:
        print(f"{count - len(comparisons)} positions were left out: in check, or where the engine uses its other net")
    print(f"{len(comparisons) - len(wrong)} of {len(comparisons)} positions agree with {name}")
    if wrong:
        raise UserError(f"{options.net}: {name} evaluates {len(wrong)} positions otherwise than predicted")
    print("The engine also followed a change to the file, so it did load it")
    return 0
