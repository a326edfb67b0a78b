"""`nnue data generate`"""

import argparse
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_type_hints

from nnue.cli.data_files import add_target, count
from nnue.cli.main import INTERRUPTED
from nnue.errors import require
from nnue.threads import usable_cores

_MOST_PROCESSES = 1024


def run(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> int:
    from docstring_parser import parse_from_object

    from nnue.data.target import Target
    from nnue.engine.generate import generate
    from nnue.engine.openings import read_book
    from nnue.engine.program import find_engine
    from nnue.engine.self_play import SelfPlay

    add_target(parser)
    parser.add_argument("--engine", required=True, metavar="PATH", help="a UCI engine")
    parser.add_argument(
        "--positions",
        type=count,
        default=100_000,
        metavar="N",
        help="stop with the game that reaches this many (default: 100000)",
    )
    parser.add_argument(
        "--processes", type=int, default=usable_cores(), metavar="N", help="engines at once (default: one a core)"
    )
    parser.add_argument("--book", type=Path, metavar="FILE", help="openings: one FEN or EPD a line, or PGN")
    parser.add_argument(
        "--option", action="append", default=[], metavar="NAME=VALUE", help="a UCI option; may be repeated"
    )
    defaults, kinds = vars(SelfPlay()), get_type_hints(SelfPlay)
    names = [name for name in defaults if name != "options"]
    for field in parse_from_object(SelfPlay).params:
        name, flag = field.arg_name, "--" + field.arg_name.replace("_", "-")
        text = f"{field.description}{f' (default: {defaults[name]})' * bool(defaults[name])}"
        if kinds[name] is bool:
            parser.add_argument(flag, action="store_true", help=text)
        elif name in names:
            parser.add_argument(flag, type=float if kinds[name] is float else int, metavar="N", help=text)
    options = parser.parse_args(arguments)
    require(1 <= options.processes <= _MOST_PROCESSES, "--processes", options.processes, f"from 1 to {_MOST_PROCESSES}")
    target = Target(options.target, options.format)
    given: dict[str, Any] = {"units_per_centipawn": target.writer.units_per_pawn / 100}
    given |= {name: value for name in names if (value := getattr(options, name)) is not None}
    settings = SelfPlay(**given, options=tuple(options.option))
    program, book = find_engine(options.engine), read_book(options.book, settings.chess960) if options.book else []

    print(
        f"Scores are the engine's centipawns times {settings.units_per_centipawn:g} (--units-per-centipawn)", flush=True
    )
    former = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        games, positions, finished = generate(program, target, settings, book, options.positions, options.processes)
    finally:
        signal.signal(signal.SIGTERM, former)
    print(f"Wrote {options.target}: {games:,} games, {positions:,} positions")
    if not finished:
        print("The same command continues")
    return 0 if finished else INTERRUPTED
