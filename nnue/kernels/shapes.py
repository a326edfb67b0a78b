"""What the kernels of every device take and return.

A *sample* is one list of row indices: for a net, a position seen from one side. An *entry* is one index of a sample.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

ABSENT = -1
_GROUP_ROWS = 32


class RowSums(NamedTuple):
    """A table's gradient, held only for the rows that a batch has."""

    sums: Tensor  # float32 [any, width]
    location: Tensor  # int32 [rows + 1]: where in `sums`, or `ABSENT`; the extra row is the bias

    def part(self, rows: slice, columns: slice) -> "RowSums":
        return RowSums(self.sums[:, columns], self.location[rows])


class Buckets(NamedTuple):
    """A batch's positions, grouped by bucket."""

    of_position: Tensor  # int64 [positions]
    order: Tensor  # int64 [positions]: by bucket, and within one by position
    starts: Tensor  # int32 [buckets + 1]: into `order`


NO_PRODUCT, SQUARE, PAIRS = range(3)
MOST_FIRST_OUTPUTS = 256


class Activation(NamedTuple):
    """From clamped accumulators to the first dense layer's inputs."""

    ceiling: int
    product: int  # a pair is column j and column j + width / 2
    shift: int


def clamped_type(ceiling: int) -> torch.dtype:
    return torch.uint8 if ceiling < 256 else torch.int16


def sum_type(weight: Tensor) -> torch.dtype:
    return torch.float32 if weight.is_floating_point() else torch.int32


class RowGroups(NamedTuple):
    """The rows of a tensor that training moves. Group n holds those that add shared row n; later groups add none."""

    members: Tensor  # int32
    starts: Tensor  # int32 [groups + 1]: into `members`


def group_rows(shared_rows: np.ndarray, trained: np.ndarray, device: torch.device) -> RowGroups:
    """`shared_rows` has each row's shared row or `ABSENT`; rows that aren't `trained` are left out."""
    sharing, alone = np.flatnonzero(shared_rows != ABSENT), np.flatnonzero(trained & (shared_rows == ABSENT))
    members = np.concatenate([sharing[np.argsort(shared_rows[sharing], kind="stable")], alone])
    sizes = [*np.bincount(shared_rows[sharing]), *np.bincount(np.arange(len(alone)) // _GROUP_ROWS)]
    return RowGroups(
        *(torch.tensor(array, dtype=torch.int32, device=device) for array in (members, np.cumsum([0, *sizes])))
    )


ADAMW, RANGER_LITE, SCHEDULE_FREE, RANGER, SGD = range(5)
STATE_PLANES = {
    ADAMW: ("mean", "square"),
    RANGER_LITE: ("odd mean", "square", "even mean", "slow weights"),
    SCHEDULE_FREE: ("z", "square", "x"),
    RANGER: ("mean", "square", "slow weights"),
    SGD: (),
}
NEAREST, TOWARD_ZERO, UNROUNDED = range(3)


class Rule(NamedTuple):
    kind: int
    beta1: float
    beta2: float
    epsilon: float


class Part(NamedTuple):
    """A parameter with what its optimizer keeps."""

    weight: Tensor  # float32 [rows, width]
    state: Tensor  # float32 [planes, rows, width], as `STATE_PLANES`
    decay: float


class Postponed(NamedTuple):
    """AdamW's steps for rows that no batch has needed for a while. Taken late and in a row, they give the same bits."""

    steps: Tensor  # int32 [rows]: how many are to be made up before this one, or `ABSENT` to put this off too
    settings: Tensor  # float32 [steps so far, `StepSettings`]


@dataclass(frozen=True)
class Trained:
    """One tensor of a net as an optimizer sees it. Its value is `own` plus, row by row, `shared`."""

    own: Part
    shared: Part  # may have no rows
    shared_rows: Tensor  # int64 [rows]: into `shared`, or `ABSENT`
    groups: RowGroups
    scale: float  # stored = value * scale, rounded
    low: float  # the value's limits
    high: float
    rounding: int = NEAREST


class StepSettings(NamedTuple):
    """What changes from step to step. It reaches the kernels as a float32 tensor, so that a CUDA graph can replay."""

    gradient_scale: float = 1.0
    """For norm clipping. This and the next are filled in on the device, once the gradient is known."""
    decay_scale: float = 1.0
    learning_rate: float = 0.0
    first_correction: float = 1.0
    """What the running mean is multiplied by, for having started at zero."""
    second_correction: float = 1.0
    blend: float = 0.0
    """How far the slow weights, or schedule-free's x, move toward the fast ones in this step."""
    even: float = 0.0
    """1 on the second, fourth, ... step."""
    score_weight: float = 1.0
    """The loss's lambda."""
    jitter: float = 0.0
    """The spread of lambda from position to position."""
    jitter_offset: float = 0.0
    """Where this step's numbers start in the table of noise."""


SETTINGS_SIZE = len(StepSettings._fields)
