"""`nnue data generate`"""

import argparse
from collections.abc import Sequence

from nnue.cli.data_files import add_target, count
from nnue.cli.games import add_games, read_games, sigterm_interrupts
from nnue.cli.main import INTERRUPTED


def run(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> int:
    from nnue.data.target import Target
    from nnue.engine.generate import generate
    from nnue.engine.program import find_engine
    from nnue.engine.self_play import SelfPlay

    add_target(parser)
    text = "stop with the game that reaches this many (default: 100000)"
    parser.add_argument("--positions", type=count, default=100_000, metavar="N", help=text)
    add_games(parser, SelfPlay)
    options = parser.parse_args(arguments)
    target = Target(options.target, options.format)
    if options.units_per_centipawn is None:
        options.units_per_centipawn = target.writer.units_per_pawn / 100
    (settings, book), program = read_games(options, SelfPlay), find_engine(options.engine)

    print(
        f"Scores are the engine's centipawns times {settings.units_per_centipawn:g} (--units-per-centipawn)", flush=True
    )
    with sigterm_interrupts():
        games, positions, finished = generate(program, target, settings, book, options.positions, options.processes)
    print(f"Wrote {options.target}: {games:,} games, {positions:,} positions")
    if not finished:
        print("The same command continues")
    return 0 if finished else INTERRUPTED
