"""`nnue data convert`"""

import argparse
from collections.abc import Sequence

from nnue.cli.data_files import add_conversion, open_sources, open_target, run_conversion
from nnue.errors import require


def run(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> int:
    add_conversion(parser)
    parser.add_argument("--rescale", action="store_true", help="convert scores to the target format's usual unit")
    order = parser.add_mutually_exclusive_group()
    order.add_argument("--interleave", action="store_true", help="spread each source evenly over the target")
    order.add_argument("--shuffle", action="store_true", help="shuffle all positions, on disk if need be")
    parser.add_argument("--seed", type=int, default=0, help="for --shuffle, and filters that go by chance (default: 0)")
    parser.add_argument("--memory", type=float, default=2, metavar="GB", help="for --shuffle (default: 2)")
    options = parser.parse_intermixed_args(arguments)
    require(0 < options.memory <= 1e6, "--memory", options.memory, "above 0, in gigabytes")
    require(options.seed >= 0, "--seed", options.seed, "0 or more")

    from nnue.data.convert import Conversion, Converter

    target, (files, config) = open_target(options), open_sources(options)
    chosen = {
        name: getattr(options, name)
        for name in ("filter", "keep_all", "rescale", "interleave", "shuffle", "first", "seed")
    }
    converter = Converter(files, config, target, Conversion(**chosen, memory_bytes=1e9 * options.memory))
    run_conversion(converter)
    pawn, usual = converter.units_per_pawn, target.writer.units_per_pawn
    if pawn != usual:
        way_out = f"train with --data.units_per_pawn {pawn:g}, or convert with --rescale"
        print(f"Scores keep a pawn as {pawn:g}, not {target.format}'s usual {usual}: {way_out}")
    elif any(file.units_per_pawn != pawn for file in files):
        print(f"Scores were converted to a pawn as {pawn:g}")
    return 0
