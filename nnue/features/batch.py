"""A batch of positions as tensors, made on the device from packed boards."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nnue.board.attacks import RAYS, STEP_ATTACKS
from nnue.board.record import EXPECTED, EXPECTED_STEPS, NO_RESULT, NO_SCORE, RECORD
from nnue.features.inputs import Inputs
from nnue.features.walk import walk
from nnue.kernels.cuda.launch import WARP, kernel

_SOURCE = Path(__file__).with_name("walk.cu")


class Features(NamedTuple):
    """What a net reads: as the fields of `Batch`."""

    indices: Tensor
    bucket: Tensor


class Batch(NamedTuple):
    """Everything is from the side to move's view. "Our" is that side and "their" the other."""

    indices: Tensor
    """int32 [2, positions, slots]: our active features, then theirs, padded at the end with -1."""
    score: Tensor
    """float32 [positions], or NaN where the data has none."""
    result: Tensor
    """float32 [positions]: 1 for a win, 0.5 for a draw, 0 for a loss, or NaN."""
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


def _field(boards: Tensor, name: str) -> Tensor:
    kind, offset = RECORD.fields[name][:2]  # type: ignore[index]
    return boards[..., offset : offset + kind.itemsize]


def labels(boards: Tensor) -> tuple[Tensor, Tensor]:
    """The `score` and `result` of boards, [..., 40]. What is missing is NaN."""
    score, flags = _field(boards, "score").view(torch.int16)[..., 0].float(), _field(boards, "flags")[..., 0]
    code, expected = flags >> 1 & 3, _field(boards, "clock")[..., 0] / EXPECTED_STEPS
    result = (code / 2).where(code != NO_RESULT + 1, expected.where(flags >= EXPECTED, torch.nan))
    return score.where(score != NO_SCORE, torch.nan), result


def count_men(boards: Tensor) -> Tensor:
    ranks = _field(boards, "type0") | _field(boards, "type1") | _field(boards, "type2")
    return (ranks[..., None] >> torch.arange(8, dtype=torch.uint8, device=boards.device) & 1).sum(
        dim=(-2, -1), dtype=torch.uint8
    )


class Expander:
    """Turns boards into `Features` on `device`: with a CUDA kernel if `use_cuda`, else with Numba on the CPU."""

    def __init__(self, inputs: Inputs, device: torch.device, use_cuda: bool) -> None:
        self.inputs = inputs
        self.device = device
        self.use_cuda = use_cuda
        arrays = (*inputs.tables, RAYS.view(np.int64), STEP_ATTACKS.view(np.int64)) if use_cuda else ()
        self._tables = [torch.from_numpy(array).to(device) for array in arrays]

    def __call__(self, boards: Tensor) -> Features:
        if not self.use_cuda:
            walked = walk(boards.cpu().numpy().view(RECORD).reshape(-1), self.inputs, torch.get_num_threads())
            return Features(*(torch.from_numpy(array).to(self.device) for array in walked))
        boards, count, tables, slots = boards.to(self.device), len(boards), self.inputs.tables, self.inputs.slots
        features = Features(
            boards.new_empty(2, count, slots, dtype=torch.int32), boards.new_empty(count, dtype=torch.int64)
        )
        sizes = {
            "TERMS": tables.count_terms.shape[1],
            "CELLS": tables.count_values.shape[1],
            "PIECE_SETS": len(tables.count_terms) - 1,
            "THREAT_SETS": len(tables.threats),
            "PAWN_PAIR_SETS": len(tables.pawn_pairs),
        }
        kernel(_SOURCE, "walk", "", SLOTS=slots, **sizes).over(count * WARP, boards, *self._tables, *features, count)
        return features

    def batch(self, boards: Tensor) -> Batch:
        indices, bucket = self(boards)
        return Batch(indices, *labels(boards.to(self.device)), bucket)
