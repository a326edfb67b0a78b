"""Calling a Numba kernel on PyTorch's tensors, with as many threads as PyTorch uses."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nnue.kernels.cpu.rows import CACHE_LINE
from nnue.threads import split

_WORK_BY_THREAD = 1 << 18  # elements; less than this doesn't repay waking a thread


@cache
def _as_numpy(dtype: torch.dtype) -> np.dtype:
    return torch.empty(0, dtype=dtype).numpy().dtype


def threads_for(work: int) -> int:
    """`work` is about how many elements a kernel touches."""
    return max(min(torch.get_num_threads(), work // _WORK_BY_THREAD), 1)


class Scratch(NamedTuple):
    """An argument that becomes a matrix of each thread's own."""

    rows: int
    width: int
    dtype: torch.dtype = torch.float32


def launch(kernel: Callable[..., None], count: int, work: int, *arguments: object) -> None:
    """Call `kernel(start, stop, *arguments)` over `range(count)`."""

    def run(start: int, stop: int) -> None:
        kernel(start, stop, *(empty(*each).numpy() if isinstance(each, Scratch) else each for each in arrays))

    arrays = [argument.detach().numpy() if isinstance(argument, Tensor) else argument for argument in arguments]
    split(run, count, threads_for(work))


def empty(rows: int, width: int, dtype: torch.dtype, device: torch.device | None = None) -> Tensor:
    """From NumPy, which asks for huge pages: faulting in small ones takes as long as filling them does."""
    size = rows * width * dtype.itemsize
    memory = np.empty(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return torch.from_numpy(np.ndarray((rows, width), _as_numpy(dtype), memory, start))


def flat(matrix: Tensor) -> Tensor:
    """All the memory that a matrix with padded rows spans. Numba vectorizes only over arrays known to be dense."""
    return matrix.as_strided([(len(matrix) - 1) * matrix.stride(0) + matrix.shape[1]], [1])
