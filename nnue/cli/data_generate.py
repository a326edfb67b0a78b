"""`nnue data generate`"""

import argparse
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from nnue.errors import UserError


def run(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> int:
    from docstring_parser import parse_from_object
    from rich.progress import Progress

    from nnue.engine.generate import SelfPlay, generate
    from nnue.engine.program import find_engine

    parser.add_argument("target", type=Path, help="the .binpack file to write")
    parser.add_argument("--engine", required=True, metavar="PATH", help="a UCI engine")
    defaults = vars(SelfPlay())
    for field in parse_from_object(SelfPlay).params:
        default = defaults[field.arg_name]
        flag, text = "--" + field.arg_name.replace("_", "-"), f"{field.description} (default: {default})"
        parser.add_argument(flag, type=type(default), default=default, metavar="N", help=text)
    options = parser.parse_args(arguments)
    if options.target.suffix.lower() != ".binpack":
        raise UserError(f"{options.target}: the target must end in .binpack")
    settings, program = SelfPlay(**{name: getattr(options, name) for name in defaults}), find_engine(options.engine)

    print(f"Scores are the engine's centipawns times {settings.units_per_centipawn} (--units-per-centipawn)")
    with Progress(transient=True) as progress:
        advance = partial(progress.advance, progress.add_task("Playing", total=settings.positions))
        games, positions = generate(program, options.target, settings, advance)
    print(f"Wrote {options.target}: {games:,} games, {positions:,} positions")
    return 0
