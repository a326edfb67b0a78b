"""Every kernel compiles with both of NVIDIA's current run-time compilers. That needs no GPU."""

import ctypes
import re
import sysconfig
from pathlib import Path

import pytest
import torch

from nnue.features.batch import as_boards
from nnue.features.shelves import CardShelf
from nnue.kernels import cuda
from nnue.kernels.cuda.launch import Kernel
from nnue.kernels.cuda.sparse_layer import sum_and_plan
from nnue.kernels.cuda.sum_by_row import sum_into_table
from nnue.kernels.cuda.table_gradient import by_atomics, by_scanning
from nnue.model.network import Network
from nnue.training.steps import fused
from nnue.training.steps.fused import FusedStep
from tests.support.custom import config_of
from tests.support.games import ROOT
from tests.support.nets import narrowed
from tests.support.steps import make_step, settings


def launched_kernels(monkeypatch, records, gradient_type):
    """Those of a training step and of the sparse layer, noted but not run."""
    launched, device = [], torch.device("cpu")
    monkeypatch.setattr(Kernel, "__call__", lambda kernel, *_, **__: launched.append(kernel))
    monkeypatch.setattr(fused, "_LEAST_POSTPONING_WEIGHTS", 0)
    monkeypatch.setattr(torch, "mm", lambda *_, **__: None)
    monkeypatch.setattr(cuda, "gradient_type", lambda device: gradient_type)
    for name, optimizer in [("15.1", "adamw"), ("19", "rangerlite"), ("12", "schedulefree"), ("small", "sgd")]:
        keys = {"optimizer.name": optimizer, "optimizer.max_gradient_norm": 1}
        step = make_step(FusedStep, Network(narrowed(name)), device, True, cuda, **keys)
        step(as_boards(records[:8])[None], settings(step))
    for name in ("plain", "every-activation", "wdl"):
        step = make_step(
            FusedStep, Network(config_of(name).description), device, True, cuda, **{"optimizer.name": "ranger"}
        )
        step(as_boards(records[:8])[None], settings(step))
    indices, values = torch.zeros(2, 4, dtype=torch.int32), torch.ones(2, 4)
    for width, dtype in ((3, torch.uint8), (4, torch.int64)):
        sum_and_plan(torch.ones(5, width), indices.to(dtype), values, None, False, True)
        sum_into_table(cuda.sort_entries(indices, values, 500, torch.float32), torch.ones(2, width))
        for way in (by_scanning, by_atomics):
            way(indices, values, 5, torch.ones(2, width))
    CardShelf(device).gather(torch.empty(1, 40), torch.empty(1, 40), 0, 0, 1)
    return launched


def compile_source(nvrtc, source, options):
    """Returns the compiler's status and its log."""
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"kernel.cu", 0, None, None)
    status = nvrtc.nvrtcCompileProgram(
        program, len(options), (ctypes.c_char_p * len(options))(*map(str.encode, options))
    )
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return status, log.value.decode()


@pytest.mark.parametrize(
    ("version", "architecture", "gradient_type"),
    [
        (12, 75, torch.float32),
        (13, 90, torch.bfloat16),
        pytest.param(12, 90, torch.bfloat16, marks=pytest.mark.acceptance),
        pytest.param(13, 75, torch.float32, marks=pytest.mark.acceptance),
        *(pytest.param(13, each, torch.bfloat16, marks=pytest.mark.acceptance) for each in (80, 86, 89, 100, 120)),
    ],
)
def test_every_kernel_compiles(monkeypatch, require_tool, sample_records, version, architecture, gradient_type):
    found = list(Path(sysconfig.get_path("purelib"), "nvidia").glob(f"*/lib/libnvrtc.so.{version}"))
    library = require_tool(found, f"NVRTC {version} is not installed")[0]
    ctypes.CDLL(str(next(library.parent.glob(f"libnvrtc-builtins.so.{version}*"))), ctypes.RTLD_GLOBAL)
    nvrtc, kernels = ctypes.CDLL(str(library)), launched_kernels(monkeypatch, sample_records, gradient_type)

    sources = "".join(path.read_text() for path in (ROOT / "nnue").rglob("*.cu"))
    defined = re.findall(r"__global__ void\s+(?:__launch_bounds__\(.*?\)\s+)?(\w+)\(", sources)
    assert {kernel.name for kernel in kernels} == set(defined)
    for source, options in {(kernel.source, kernel.options) for kernel in kernels}:
        status, log = compile_source(nvrtc, source, [*options, f"--gpu-architecture=sm_{architecture}"])
        assert status == 0, log
