"""`SparseLinear`'s forward pass. Python takes longer to launch a kernel than most take to run, so there are few."""

from typing import NamedTuple

import torch
from torch import Tensor

from nnue.kernels.cuda.launch import C_TYPES, FOLDER, WARP, kernel, round_up
from nnue.kernels.cuda.sum_rows import sum_rows
from nnue.kernels.cuda.table_gradient import Plan, plan_gradient

_SOURCE = FOLDER / "pack_entries.cu"


class Summed(NamedTuple):
    sums: Tensor
    plan: Plan
    """Empty unless it was asked for."""
    any_out_of_range: bool


def sum_and_plan(
    table: Tensor, indices: Tensor, values: Tensor | None, bias: Tensor | None, plans: bool, deterministic: bool
) -> Summed:
    """As `sum_rows`, for any contiguous [samples, slots] integers.

    The host waits for their check last, so that the card has the sums and the sort to do meanwhile.
    """
    (rows, width), (samples, slots) = table.shape, indices.shape
    packed_slots = round_up(slots, 4)
    packed = indices.new_empty(samples, packed_slots, dtype=torch.int32)
    packed_values = None if values is None else values.new_empty(samples, packed_slots)
    wrong = torch.zeros((), dtype=torch.int32, device="cpu", pin_memory=table.is_cuda)  # the card writes to it there
    launch = kernel(_SOURCE, "pack_entries", INDEX=C_TYPES[indices.dtype], HAS_VALUES=values is not None)
    launch.over(samples * WARP, indices, values, packed, packed_values, wrong, samples, slots, packed_slots, rows)
    checked = torch.cuda.current_stream(table.get_device()).record_event() if table.is_cuda else None
    sums = sum_rows(table, packed, packed_values, bias, True)
    plan = plan_gradient(packed, packed_values, rows, width, deterministic, True) if plans else ()
    if checked is not None:
        checked.synchronize()
    return Summed(sums, plan, bool(wrong))
