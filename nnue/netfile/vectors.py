"""Test vectors: every value that an engine computes from a custom net, for a few positions."""

import json

import chess
import numpy as np

from nnue.board.fen import board_records
from nnue.features.walk import walk
from nnue.netfile.integer_net import IntegerNet
from nnue.netfile.naming import value_names

# From the bare kings up, with each side to move and the kings on both wings.
_FENS = (
    "8/8/8/4k3/8/8/8/K7 w - - 0 1",
    "8/8/1k6/8/8/5P2/6K1/8 b - - 0 1",
    "8/5pk1/6p1/8/3R4/8/r4PP1/6K1 w - - 0 1",
    "2k5/1pp2n2/p7/3p4/3P2B1/1P6/P1K2P2/8 b - - 0 1",
    "6k1/pp3pp1/2p1r2p/8/2Q5/1P4Pq/P4P1P/3R2K1 w - - 0 1",
    "1k1r4/ppq2pp1/2n1p2p/8/3P4/2P2N2/P1Q2PPP/4R1K1 b - - 0 1",
    "r4rk1/pp2bppp/2n1pn2/q7/3P4/2N2N2/PPQ1BPPP/1K1R3R w - - 0 1",
    chess.STARTING_FEN,
    "rnbqkbnr/pppppppp/8/8/4P3/8/PPPP1PPP/RNBQKBNR b KQkq - 0 1",
)


def vectors(net: IntegerNet) -> str:
    """JSON, with one value a line."""
    description, records = net.description, board_records([chess.Board(fen) for fen in _FENS])
    indices, bucket = walk(records, description.inputs)
    accumulators, ((_, values),), evaluation = (
        net.exact.accumulators(indices),
        net.layers(records),
        net.evaluate(records),
    )
    positions = []
    for at, fen in enumerate(_FENS):
        entries = {"fen": fen, "bucket": int(bucket[at])}
        for side, rows, sums in zip(("our", "their"), np.sort(indices[:, at]), accumulators[:, at], strict=True):
            for features, span in description.inputs.spans:
                entries[f"{side}_{features.name}"] = (
                    rows[(rows >= span.start) & (rows < span.stop)] - span.start
                ).tolist()
            entries[f"{side}_accumulator"] = sums.tolist()
        entries |= {name: values[node][at].tolist() for node, name in value_names(description).items()}
        entries |= {name: int(column[at]) for name, column in evaluation._asdict().items()}
        positions.append(",\n".join(f"  {json.dumps(name)}: {json.dumps(value)}" for name, value in entries.items()))
    return "[\n" + ",\n".join(f" {{\n{position}\n }}" for position in positions) + "\n]\n"
