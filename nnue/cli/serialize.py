"""`nnue serialize`"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nnue.cli.nets import add_net, open_net
from nnue.errors import UserError

_PERMUTE_POSITIONS = 20_000


def run(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> int:
    add_net(parser, "source")
    parser.add_argument("target", type=Path, help="the file to write: .ckpt, or for an engine .nnue, .bin or .net")
    parser.add_argument("--layout", choices=["quantised", "raw"], help="write a custom net as that file of bullet's")
    parser.add_argument("--evaluator", action="store_true", help="also write a custom net's reference evaluator in C")
    parser.add_argument("--permute", metavar="DATA", help="reorder the net for sparsity on this data's positions")
    parser.add_argument(
        "--engine", metavar="PATH", help="with --permute: report this Stockfish's speed, before and after"
    )
    options = parser.parse_args(arguments)
    if options.engine and not options.permute:
        raise UserError("--engine measures what --permute gains; give both")

    from nnue.data.config import DataConfig
    from nnue.data.stream import Stream
    from nnue.engine.program import find_engine
    from nnue.engine.speed import nodes_per_second
    from nnue.model.layout import READY_LAYOUTS
    from nnue.netfile.convert import check_target, serialize
    from nnue.netfile.permutation import permute

    check_target(options.target)
    program = options.engine and find_engine(options.engine)
    original = net = open_net(options)
    if options.engine and net.description.layout:
        raise UserError("--engine times Stockfish's bench, and this is a custom net")
    if (options.layout or options.evaluator) and not net.description.layout:
        raise UserError(f"--layout and --evaluator are for custom nets, and this is a {net.description.name} net")
    if options.evaluator and options.target.suffix.lower() == ".ckpt":
        raise UserError("--evaluator goes with an engine's file, and the target is a checkpoint")
    if options.layout:
        net = replace(
            net, description=replace(net.description, layout=READY_LAYOUTS[options.layout](net.description.tensors))
        )
    if options.permute:
        stream = Stream(DataConfig(train=[options.permute], validation_share=0), seed=0)
        ((records, _),) = stream.read_epoch([_PERMUTE_POSITIONS], 0)
        net, before, after = permute(net, records)
        print(f"Blocks of four inputs that are all zero: {before:.1%} before, {after:.1%} after")
    serialize(net, options.net, options.target, net is not original or bool(options.config), options.evaluator)
    print(f"Wrote {options.target}: a {net.description.name} net of {options.target.stat().st_size:,} bytes")
    if program:
        before, after = nodes_per_second(program, [original, net])
        print(f"The engine's nodes a second: {before:,.0f} before, {after:,.0f} after ({after / before - 1:+.1%})")
    return 0
