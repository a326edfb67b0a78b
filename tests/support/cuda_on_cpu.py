"""Runs the CUDA launchers on CPU tensors, by compiling each `.cu` file as C++ against `cuda_on_cpu.h`."""

import ctypes
import hashlib
import os
import re
import subprocess
from functools import cache
from importlib import import_module
from pathlib import Path

import numpy as np
import torch

from nnue.kernels import cuda
from nnue.kernels.cuda.launch import Kernel, c_value

_HEADER = Path(__file__).with_suffix(".h")


@cache
def _library(source, options, folder):
    entries = [
        f'extern "C" int run_{name}(void** values, const int* bytes, int count, const Dim* shape) '
        f"{{ return emulator::launch({name}, values, bytes, count, shape); }}"
        for name in re.findall(r"__global__ void\s+(?:__launch_bounds__\(.*?\)\s+)?(\w+)\(", source)
    ]
    text = "\n".join([_HEADER.read_text(), source, *entries])
    library = folder / f"{hashlib.sha256(repr((text, options)).encode()).hexdigest()}.so"
    if not library.exists():
        partial = library.with_suffix(f".{os.getpid()}")  # another test process may want the same
        flags = [
            "-O1",
            "-w",
            "-shared",
            "-fPIC",
            "-fno-strict-aliasing",
            "-fwrapv",
            "-fno-gnu-unique",
            "-Wl,-Bsymbolic",
        ]
        subprocess.run(["g++", *flags, *options, "-x", "c++", "-", "-o", partial], input=text, text=True, check=True)
        partial.replace(library)
    return ctypes.CDLL(str(library))


def _sum_hot_rows(matrix, gradient, sums):
    sums.copy_(matrix.T.float() @ gradient.float())


def emulate(monkeypatch, folder):
    def launch(kernel, grid, block, *arguments, shared_bytes=0):
        values = [np.array(c_value(argument)) for argument in arguments]
        pointers = np.array([value.ctypes.data for value in values], np.uint64)
        sizes = np.array([value.nbytes for value in values], np.int32)
        shape = np.array([(*grid, 1)[:2], (*block, 1)[:2]], np.uint32)
        run = getattr(_library(kernel.source, kernel.options, folder), f"run_{kernel.name}")
        assert run(pointers.ctypes, sizes.ctypes, len(values), shape.ctypes) == 0, f"{kernel.name}: wrong arguments"

    monkeypatch.setattr(Kernel, "__call__", launch)
    monkeypatch.setattr(import_module("nnue.kernels.cuda.sum_by_row"), "sum_hot_rows", _sum_hot_rows)
    monkeypatch.setattr(cuda, "gradient_type", lambda device: torch.bfloat16)
