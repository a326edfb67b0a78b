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


_FLAGS = ["-std=c++17", "-O1", "-w", "-fPIC", "-fno-strict-aliasing", "-fwrapv", "-fno-gnu-unique"]


def _compiled(target, *arguments, text=None):
    if not target.exists():
        partial = target.with_name(f"{os.getpid()}.partial")  # another test process may want the same
        subprocess.run(["g++", *_FLAGS, *arguments, "-o", partial], input=text, text=True, check=True)
        partial.replace(target)
    return target


@cache
def _precompiled(folder):
    """The name to include the header by. Parsing it takes longer than most kernels do."""
    name = folder / f"{hashlib.sha256(_HEADER.read_bytes()).hexdigest()}.h"
    _compiled(name.with_suffix(".h.gch"), "-x", "c++-header", _HEADER)
    return name


@cache
def _library(source, options, folder):
    entries = [
        f'extern "C" int run_{name}(void** values, const int* bytes, int count, const Dim* shape) '
        f"{{ return emulator::launch({name}, values, bytes, count, shape); }}"
        for name in re.findall(r"__global__ void\s+(?:__launch_bounds__\(.*?\)\s+)?(\w+)\(", source)
    ]
    macros = [f"#define {option[2:].replace('=', ' ', 1)}" for option in options if option.startswith("-D")]
    text = "\n".join([f'#include "{_precompiled(folder)}"', *macros, source, *entries])
    library = folder / f"{hashlib.sha256(text.encode()).hexdigest()}.so"
    _compiled(library, "-shared", "-Wl,-Bsymbolic", "-x", "c++", "-", text=text)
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
