"""The public loader: from files to batches of index and value tensors."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import repeat

import numpy as np
import torch

from nnue.data.config import DataConfig
from nnue.data.stream import Stream
from nnue.errors import require
from nnue.features.batch import Batch, Expander, as_boards
from nnue.features.stockfish import stockfish_inputs
from nnue.files import PathName
from nnue.kernels.choice import find_device, is_nvidia

_READ_POSITIONS = 1 << 19  # many batches travel to the device at once


class Loader:
    """Filtered, shuffled batches of features.

    `data` is a data file, folder or glob, a list of them, or a `DataConfig`. Each `for` loop over the loader is one
    epoch in a new order, and its last batch may be short. The order depends only on the data's settings and `seed`.

    `features` names one set or several, whose rows then follow each other: halfkp, halfka_v2, halfka_v2_hm, threats18,
    threats19 or pawn_pairs.

        loader = nnue.Loader("games.binpack", batch_size=16384)
        layer = nnue.SparseLinear(loader.num_features, 256).to(loader.device)
        for batch in loader:
            ours = layer(batch.our_indices, batch.our_values)
    """

    def __init__(
        self,
        data: PathName | Iterable[PathName] | DataConfig,
        batch_size: int = 16384,
        *,
        features: str | Iterable[str] = "halfka_v2_hm",
        seed: int = 0,
        device: str | torch.device = "auto",
    ) -> None:
        require(batch_size >= 1, "batch_size", batch_size, "1 or more")
        if not isinstance(data, DataConfig):
            data = DataConfig(
                train=[os.fspath(name) for name in ([data] if isinstance(data, str | os.PathLike) else data)]
            )
        self.batch_size = batch_size
        self.device = find_device(str(device))
        self.epoch = 0
        """The epoch that the next loop reads."""
        self._stream = Stream(data, seed)
        inputs = stockfish_inputs((features,) if isinstance(features, str) else tuple(features))
        self._expand = Expander(inputs, self.device, is_nvidia(self.device))

    @property
    def num_features(self) -> int:
        return self._expand.inputs.rows

    def __iter__(self) -> Iterator[Batch]:
        size = self.batch_size * max(1, _READ_POSITIONS // self.batch_size)
        self.epoch += 1
        with closing(self._stream.read_epoch(repeat(size), self.epoch - 1)) as reads:
            for records, _ in reads:
                yield from self._batches(records)

    def validation(self) -> Iterator[Batch]:
        """The held-out positions, always in the same order. No epoch has a position of their games."""
        return self._batches(self._stream.held_out)

    def _batches(self, records: np.ndarray) -> Iterator[Batch]:
        boards = as_boards(records).to(self.device)
        return (self._expand.batch(boards[at : at + self.batch_size]) for at in range(0, len(boards), self.batch_size))
