"""`nnue serialize`"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from nnue.cli.nets import add_net
from nnue.errors import UserError

_PERMUTE_POSITIONS = 20_000


def run(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> int:
    add_net(parser, "source")
    parser.add_argument("target", type=Path, help="the .nnue or .ckpt file to write")
    parser.add_argument("--permute", metavar="DATA", help="reorder the net for sparsity on this binpack's positions")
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
    from nnue.netfile.convert import check_target, load_net, serialize
    from nnue.netfile.permutation import permute

    check_target(options.target)
    program = options.engine and find_engine(options.engine)
    original = net = load_net(options.source, options.release)
    if options.permute:
        stream = Stream(DataConfig(train=[options.permute], validation_share=0), seed=0)
        ((records, _),) = stream.read_epoch([_PERMUTE_POSITIONS], 0)
        net, before, after = permute(original, records)
        print(f"Blocks of four inputs that are all zero: {before:.1%} before, {after:.1%} after")
    serialize(net, options.source, options.target, changed=net is not original)
    print(f"Wrote {options.target}: a {net.description.name} net of {options.target.stat().st_size:,} bytes")
    if program:
        before, after = nodes_per_second(program, [original, net])
        print(f"The engine's nodes a second: {before:,.0f} before, {after:,.0f} after ({after / before - 1:+.1%})")
    return 0
