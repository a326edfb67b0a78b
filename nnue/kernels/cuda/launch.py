"""Compiling a `.cu` file with NVRTC, and launching its kernels on PyTorch's tensors and stream."""

import math
import re
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

FOLDER = Path(__file__).parent
WARP = 32
BLOCK = 256
C_TYPES = {
    torch.uint8: "Byte",
    torch.int8: "Int8",
    torch.int16: "short",
    torch.int32: "int",
    torch.int64: "Int64",
    torch.bfloat16: "Bf16",
    torch.float32: "float",
}

Argument = Tensor | int | float | None


def divide_up(count: int, size: int) -> int:
    return -(-count // size)


def round_up(count: int, size: int) -> int:
    return size * divide_up(count, size)


def vector_size(*tensors: Tensor | None) -> int:
    """How many elements a thread may load at once from the rows of these tensors: up to 16 bytes of the first."""
    present = [tensor for tensor in tensors if tensor is not None]
    lengths = [length for tensor in present for length in (tensor.shape[-1], *tensor.stride()[:-1])]
    offsets = [tensor.data_ptr() % 16 // tensor.element_size() for tensor in present]
    return math.gcd(16 // present[0].element_size(), *lengths, *offsets)


def read_source(path: Path, generated: str) -> str:
    """The file with its includes filled in, as CuPy's cache wouldn't notice an edit to one."""

    def include(match: re.Match[str]) -> str:
        return generated if match[1] == "generated.cuh" else read_source(FOLDER / match[1], generated)

    return re.sub(r'^#include "(.+)"$', include, path.read_text(encoding="utf-8"), flags=re.MULTILINE)


@cache
def _module(source: str, options: tuple[str, ...]) -> Any:
    import cupy

    return cupy.RawModule(code=source, options=options)


@cache
def _function(kernel: "Kernel", device: int) -> Any:
    return _module(kernel.source, kernel.options).get_function(kernel.name)


@cache
def _stream(stream: torch.cuda.Stream) -> Any:
    import cupy

    return cupy.cuda.Stream.from_external(stream)


@dataclass(frozen=True, eq=False)
class Kernel:
    source: str
    name: str
    options: tuple[str, ...]

    def __call__(
        self, grid: tuple[int, ...], block: tuple[int, ...], *arguments: Argument, shared_bytes: int = 0
    ) -> None:
        """Tensors are passed as pointers and None as a null one; ints and floats have 32 bits."""
        if not all(grid):
            return
        device = next(argument.get_device() for argument in arguments if isinstance(argument, Tensor))
        on_device = nullcontext() if device == torch.cuda.current_device() else torch.cuda.device(device)
        with on_device, _stream(torch.cuda.current_stream(device)):
            _function(self, device)(grid, block, tuple(map(c_value, arguments)), shared_mem=shared_bytes)

    def over(self, threads: int, *arguments: Argument, shared_bytes: int = 0) -> None:
        """Launch at least so many threads, in blocks of `BLOCK`."""
        self((divide_up(threads, BLOCK),), (BLOCK,), *arguments, shared_bytes=shared_bytes)


def c_value(argument: Argument) -> np.generic:
    if argument is None or isinstance(argument, Tensor):
        return np.uint64(0 if argument is None else argument.data_ptr())
    return np.float32(argument) if isinstance(argument, float) else np.int32(argument)


@cache
def kernel(path: Path, name: str, generated: str = "", **constants: int | str) -> Kernel:
    """A kernel of a file, specialised by macros and by the text of its `generated.cuh`."""
    macros = (f"-D{key}={int(value) if isinstance(value, bool) else value}" for key, value in constants.items())
    return Kernel(read_source(path, generated), name, ("-std=c++17", *macros))


def empty(rows: int, width: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    return torch.empty(rows, width, dtype=dtype, device=device)
