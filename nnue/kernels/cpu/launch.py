"""Calling a Numba kernel on PyTorch's tensors, with as many threads as PyTorch uses."""

from collections.abc import Callable

import torch
from torch import Tensor

from nnue.threads import split

_WORK_BY_THREAD = 1 << 18  # elements; less than this doesn't repay waking a thread


def launch(kernel: Callable[..., None], count: int, work: int, *arguments: object) -> None:
    """Call `kernel(start, stop, *arguments)` over `range(count)`. `work` is about how many elements it touches."""
    arrays = [argument.detach().numpy() if isinstance(argument, Tensor) else argument for argument in arguments]
    split(kernel, count, min(torch.get_num_threads(), work // _WORK_BY_THREAD), *arrays)


def flat(matrix: Tensor) -> Tensor:
    """All the memory that a matrix with padded rows spans. Numba vectorizes only over arrays known to be dense."""
    return matrix.as_strided([(len(matrix) - 1) * matrix.stride(0) + matrix.shape[1]], [1])
