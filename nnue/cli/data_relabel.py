"""`nnue data relabel`"""

import argparse
import time
from collections.abc import Sequence

from nnue.cli.data_files import add_conversion, open_sources, open_target, run_conversion
from nnue.cli.nets import add_net, open_net


def run(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> int:
    add_net(parser, "--net")
    add_conversion(parser)
    parser.add_argument(
        "--device", choices=["auto", "cpu", "cuda"], default="auto", help="default: an NVIDIA card, if any"
    )
    options = parser.parse_intermixed_args(arguments)
    target, (files, config), net = open_target(options), open_sources(options), open_net(options)

    from nnue.data.convert import Conversion, Converter
    from nnue.kernels.choice import find_device
    from nnue.training.relabel import Relabeller

    relabel = Relabeller(net, find_device(options.device))
    settings = Conversion(filter=options.filter, keep_all=options.keep_all, first=options.first, relabel=relabel)
    print(f"Scores become the evaluations of a {net.description.name} net, in its units, on {relabel.device_name}")
    run_conversion(Converter(files, config, target, settings))
    if relabel.timed_positions:
        speed = relabel.timed_positions / (time.perf_counter() - relabel.timed_from)
        print(f"{speed:,.0f} positions/s after the first block")
    return 0
