"""How fast an engine searches with a net."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from nnue.engine.printing import find_printing
from nnue.engine.uci import handshake, load_command, talk
from nnue.errors import UserError
from nnue.netfile.convert import save_net
from nnue.netfile.integer_net import IntegerNet

_BENCH = "bench 16 1 30000 default nodes"  # hash, threads, nodes for each of its positions
_ROUNDS = 5
_SECONDS = 600


def nodes_per_second(program: Path, nets: Sequence[IntegerNet]) -> list[int]:
    """The best of several runs of Stockfish's `bench` for each net. They take turns, as other work slows them."""
    with tempfile.TemporaryDirectory() as folder:
        find_printing(program, handshake(program, folder)[0], nets[0].description.name)
        for number, net in enumerate(nets):
            save_net(net, Path(folder, f"{number}.nnue"))

        def bench(number: int) -> int:
            output = talk(
                program, [load_command(nets[number].description.name, f"{number}.nnue"), _BENCH], folder, _SECONDS
            )
            if not (found := re.search(r"Nodes/second\s*:\s*(\d+)", output)):
                raise UserError(f"{program}: printed no speed for '{_BENCH}'")
            return int(found[1])

        rounds = [[bench(number) for number in range(len(nets))] for _ in range(_ROUNDS)]
    return [max(speeds) for speeds in zip(*rounds, strict=True)]
