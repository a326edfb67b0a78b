"""`nnue verify`"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from nnue.errors import UserError, require

_MOST_POSITIONS = 100_000
_MOST_SHOWN = 5


def run(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> int:
    parser.add_argument("net", type=Path, help="a .nnue or .ckpt file")
    parser.add_argument("--engine", required=True, metavar="PATH", help="the Stockfish release that the net is for")
    parser.add_argument("--positions", type=int, default=1000, help="how many random positions (default: 1000)")
    parser.add_argument("--fens", type=Path, metavar="FILE", help="use these instead: one FEN a line")
    options = parser.parse_args(arguments)
    require(1 <= options.positions <= _MOST_POSITIONS, "--positions", options.positions, f"from 1 to {_MOST_POSITIONS}")

    import chess

    from nnue.board.fen import read_fens
    from nnue.engine.program import find_engine
    from nnue.engine.verify import varied_positions, verify

    program = find_engine(options.engine)
    given = map(chess.Board, read_fens(options.fens)[0]) if options.fens else varied_positions(options.positions)
    boards = [board for board in given if not board.is_check()]
    if not 1 <= len(boards) <= _MOST_POSITIONS:
        raise UserError(
            f"{options.fens}: has {len(boards)} positions that aren't in check; give 1 to {_MOST_POSITIONS}"
        )
    name, comparisons = verify(options.net, program, boards)
    wrong = [each for each in comparisons if each.predicted != each.printed]
    for each in wrong[:_MOST_SHOWN]:
        print(f"{each.fen}: predicted {each.predicted / 100:+.2f}, printed {each.printed / 100:+.2f}")
    print(f"{len(boards) - len(wrong)} of {len(boards)} positions agree with {name}")
    if wrong:
        raise UserError(f"{options.net}: {name} evaluates {len(wrong)} positions otherwise than predicted")
    return 0
