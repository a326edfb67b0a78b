"""`nnue verify`"""

import argparse
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from nnue.cli.nets import add_net, open_net
from nnue.errors import UserError, require

if TYPE_CHECKING:
    import chess

    from nnue.netfile.integer_net import IntegerNet

_MOST_POSITIONS = 100_000
_MOST_SHOWN = 5
_SLACK = 1e-6  # for the rounding of --unit
_FOR_CUSTOM = ("command", "option", "label", "view", "unit", "tolerance")


def _report(name: str, rows: Sequence[tuple[str, float, float]], compared: int) -> None:
    """`rows` are the positions that disagree."""
    for fen, predicted, printed in rows[:_MOST_SHOWN]:
        print(f"{fen}: predicted {predicted:.10g}, printed {printed:.10g}")
    print(f"{compared - len(rows)} of {compared} positions agree with {name}")


def _stockfish(options: argparse.Namespace, net: "IntegerNet", boards: Iterable["chess.Board"], count: int) -> None:
    from nnue.engine.verify import verify

    for flag in _FOR_CUSTOM:
        require(getattr(options, flag) is None, f"--{flag}", getattr(options, flag), "left out for Stockfish's nets")
    name, comparisons = verify(net, options.net, options.engine, boards, count)
    if len(comparisons) < count:
        print(f"{count - len(comparisons)} positions were left out: in check, or where the engine uses its other net")
    wrong = [each for each in comparisons if each.predicted != each.printed]
    _report(name, wrong, len(comparisons))
    if wrong:
        raise UserError(f"{options.net}: {name} evaluates {len(wrong)} positions otherwise than predicted")
    print("The engine also followed a change to the file, so it did load it")


def _custom(options: argparse.Namespace, net: "IntegerNet", boards: Iterable["chess.Board"], count: int) -> None:
    from nnue.engine.diagnosis import diagnose
    from nnue.engine.verify_custom import Dialect, ask

    tolerance = int(net.description.has_floats) if options.tolerance is None else options.tolerance
    require(0 <= tolerance < 1e6, "--tolerance", tolerance, "0 or more")
    given = {
        flag: value for flag in ("command", "option", "label", "unit") if (value := getattr(options, flag)) is not None
    }
    quiet = [board for board in islice(boards, count) if not board.is_check()]
    if len(quiet) < count:
        print(f"{count - len(quiet)} positions were left out: in check")
    if not quiet:
        raise UserError(f"{options.fens}: every position is in check, where engines don't evaluate")
    answers = ask(net, options.net, options.engine, quiet, Dialect(**given, white_view=options.view == "white"))
    rows = zip(quiet, answers.predicted.tolist(), answers.printed.tolist(), strict=True)
    wrong = [(board.fen(), ours, theirs) for board, ours, theirs in rows if abs(ours - theirs) > tolerance + _SLACK]
    print(f"Comparing the number after {answers.label!r}" if answers.label else "Comparing the number that it prints")
    _report(answers.engine, wrong, len(quiet))
    if wrong:
        raise UserError(
            f"{options.net}: {len(wrong)} positions differ. It looks like {diagnose(answers, tolerance + _SLACK)}"
        )
    if unequal := (abs(answers.predicted - answers.printed) > _SLACK).sum():
        print(f"{unequal} of them are not equal, but within {tolerance:g}")


def run(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> int:
    add_net(parser)
    parser.add_argument("--engine", required=True, metavar="PATH", help="the UCI engine that the net is for")
    parser.add_argument("--positions", type=int, default=1000, help="how many random positions (default: 1000)")
    parser.add_argument("--fens", type=Path, metavar="FILE", help="use these instead: one FEN a line")
    custom = parser.add_argument_group("for a custom net")
    custom.add_argument("--command", help="what makes the engine print its evaluation (default: eval)")
    custom.add_argument("--option", help="the UCI option that loads a net (default: EvalFile, if the engine has it)")
    custom.add_argument("--label", help="compare the number after this text (default: the one that fits best)")
    custom.add_argument("--view", choices=["side", "white"], help="whose view it prints (default: the side to move's)")
    custom.add_argument("--unit", type=float, help="the net's units in a printed 1: 100 for pawns (default: 1)")
    custom.add_argument("--tolerance", type=float, help="the largest difference (default: 0, or 1 with float layers)")
    options = parser.parse_args(arguments)
    require(1 <= options.positions <= _MOST_POSITIONS, "--positions", options.positions, f"from 1 to {_MOST_POSITIONS}")

    import chess

    from nnue.board.fen import read_fens
    from nnue.engine.positions import varied_positions
    from nnue.engine.program import find_engine

    options.engine, fens = find_engine(options.engine), options.fens and read_fens(options.fens)[0]
    if fens and len(fens) > _MOST_POSITIONS:
        raise UserError(f"{options.fens}: has {len(fens)} positions, and the limit is {_MOST_POSITIONS}")
    boards, count = (map(chess.Board, fens), len(fens)) if fens else (varied_positions(), options.positions)
    net = open_net(options)
    (_custom if net.description.layout else _stockfish)(options, net, boards, count)
    return 0
