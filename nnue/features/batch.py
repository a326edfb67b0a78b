"""A batch of positions as tensors, made on the device from packed boards."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nnue.board.record import RECORD
from nnue.features.inputs import Inputs
from nnue.features.walk import walk
from nnue.kernels.cuda.launch import WARP, kernel

_SOURCE = Path(__file__).with_name("walk.cu")


class Batch(NamedTuple):
    """Everything is from the side to move's view. "Our" is that side and "their" the other."""

    indices: Tensor
    """int32 [2, positions, slots]: our active features, then theirs, padded at the end with -1."""
    score: Tensor
    """float32 [positions], in the data's units."""
    result: Tensor
    """float32 [positions]: 1 for a win, 0.5 for a draw, 0 for a loss."""
    bucket: Tensor
    """int64 [positions]: the layer stack and PSQT column."""

    @property
    def values(self) -> Tensor:
        """float32, shaped as `indices`: 1 for a feature and 0 for padding."""
        return (self.indices >= 0).float()

    @property
    def our_indices(self) -> Tensor:
        return self.indices[0]

    @property
    def our_values(self) -> Tensor:
        return (self.our_indices >= 0).float()

    @property
    def their_indices(self) -> Tensor:
        return self.indices[1]

    @property
    def their_values(self) -> Tensor:
        return (self.their_indices >= 0).float()


def as_boards(records: np.ndarray) -> Tensor:
    """Records as a uint8 [positions, 40] tensor over the same memory."""
    return torch.from_numpy(records.view(np.uint8).reshape(len(records), RECORD.itemsize))


class Expander:
    """Turns boards into a `Batch` on `device`: with a CUDA kernel if `use_cuda`, else with Numba on the CPU."""

    def __init__(self, inputs: Inputs, device: torch.device, use_cuda: bool) -> None:
        self.inputs = inputs
        self.device = device
        self.use_cuda = use_cuda
        if use_cuda:
            self._tables = [torch.from_numpy(table).to(device) for table in (inputs.piece_tables, inputs.bucket_by_men)]

    def __call__(self, boards: Tensor) -> Batch:
        if not self.use_cuda:
            walked = walk(boards.cpu().numpy().view(RECORD).reshape(-1), self.inputs, torch.get_num_threads())
            return Batch(*(torch.from_numpy(array).to(self.device) for array in walked))
        boards, count = boards.to(self.device), len(boards)
        batch = Batch(
            boards.new_empty(2, count, self.inputs.slots, dtype=torch.int32),
            boards.new_empty(count, dtype=torch.float32),
            boards.new_empty(count, dtype=torch.float32),
            boards.new_empty(count, dtype=torch.int64),
        )
        walker = kernel(_SOURCE, "walk", PIECE_SETS=len(self.inputs.piece_tables), SLOTS=self.inputs.slots)
        walker.over(count * WARP, boards, *self._tables, *batch, count)
        return batch
