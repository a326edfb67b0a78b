"""`nnue.load_net`"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from types import MappingProxyType

import chess
import numpy as np

from nnue.board.fen import board_records, require_sound
from nnue.files import PathName
from nnue.netfile import convert
from nnue.netfile.integer_net import Evaluation, IntegerNet
from nnue.training.stages import read_config


class Net:
    """A net's integers, as an engine holds them."""

    def __init__(self, net: IntegerNet, source: Path) -> None:
        self._net, self._source = net, source
        for tensor in net.tensors.values():
            tensor.flags.writeable = False  # evaluations use copies, and wouldn't follow a change

    def __repr__(self) -> str:
        return f"<nnue.Net: a {self._net.description.name} net from {self._source}>"

    @property
    def tensors(self) -> Mapping[str, np.ndarray]:
        """Read-only, under the names that `nnue inspect` shows."""
        return MappingProxyType(self._net.tensors)

    def evaluate(self, board: chess.Board) -> int:
        """The `value` of `nnue eval`: for the side to move, in the engine's units."""
        return int(self.evaluate_all([board]).value[0])

    def evaluate_all(self, boards: Iterable[chess.Board]) -> Evaluation:
        """Arrays of `psqt`, `positional` and `value`, with an integer for each board."""
        records = board_records(boards)
        require_sound(records, lambda index: f"board {index}")
        return self._net.evaluate(records)

    def save(self, path: PathName) -> None:
        """As `nnue serialize` does: a checkpoint if the name ends in .ckpt, and else the engine's file."""
        convert.check_target(target := Path(path))
        convert.serialize(self._net, self._source, target, changed=True)


def load_net(path: PathName, *, config: PathName | None = None, release: str | None = None) -> Net:
    """Open an engine's file or a checkpoint. `config` and `release` are the flags of `nnue eval`."""
    wanted = read_config(str(config)).description if config else None
    return Net(convert.load_net(Path(path), release, wanted), Path(path))
