"""Which device and kernels run, and why. A GPU that can't be used is an error, never a silent slow path."""

import os
import shutil
import subprocess
from collections.abc import Callable
from functools import cache
from importlib import import_module, metadata
from types import ModuleType
from typing import NamedTuple

import torch

from nnue.errors import UserError
from nnue.kernels import reference
from nnue.kernels.shapes import MOST_FIRST_OUTPUTS

_ON_THE_CPU = "To train without the GPU, pass --run.device cpu"
_CUPY_PACKAGES = ("cupy-cuda11x", "cupy-cuda12x", "cupy-cuda13x")
_TORCH_INSTALL = "https://pytorch.org/get-started/locally/"


class Need(NamedTuple):
    """What kernels are wanted for."""

    device: torch.device
    dtype: torch.dtype = torch.float32
    first_outputs: int = 0
    """Of a whole net's first dense layer; 0 for the sparse layer alone."""


class Kernels(NamedTuple):
    name: str
    reason: str
    module: ModuleType
    """One of `nnue.kernels.cuda`, `cpu` and `reference`. The last has the sparse layer's functions only."""

    @property
    def is_tuned(self) -> bool:
        return self.module is not reference


def is_nvidia(device: torch.device) -> bool:
    """PyTorch calls AMD's cards cuda too."""
    return device.type == "cuda" and bool(torch.version.cuda)


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"CPU, with {torch.get_num_threads()} threads" if device.type == "cpu" else str(device)


def nvidia_card() -> str | None:
    """The name of an NVIDIA card that the driver offers this process, whatever PyTorch makes of it."""
    program = shutil.which("nvidia-smi")
    if program is None or os.environ.get("CUDA_VISIBLE_DEVICES", "0").strip() in ("", "-1"):
        return None
    query = [program, "--query-gpu=name", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True, check=False)
    return answer.stdout.splitlines()[0] if answer.returncode == 0 and answer.stdout.strip() else None


@cache
def require_cupy() -> None:
    """Stop, with the install command, unless exactly the CuPy for PyTorch's CUDA is there and compiles."""
    wanted = f"cupy-cuda{str(torch.version.cuda).split('.')[0]}x"
    wrong = [name for name in _CUPY_PACKAGES if name != wanted and any(metadata.distributions(name=name))]
    if wrong:
        raise UserError(
            f"PyTorch uses CUDA {torch.version.cuda}, which {' and '.join(wrong)} doesn't match. "
            f"Run: pip uninstall -y {' '.join(wrong)} {wanted} && pip install {wanted}. {_ON_THE_CPU}"
        )
    try:
        import_module("cupy").RawKernel('extern "C" __global__ void probe() {}', "probe").compile()
    except Exception as error:  # CuPy has many ways to fail on a wrong or missing CUDA library
        missing = isinstance(error, ImportError) and error.name == "cupy"
        cause = "isn't installed" if missing else f"doesn't work here ({' '.join(str(error).split())[-200:]})"
        raise UserError(
            f"The GPU kernels need CuPy, which {cause}. Run: pip install {wanted}. {_ON_THE_CPU}"
        ) from error


def find_device(name: str) -> torch.device:
    """The device for `auto` or for one of PyTorch's names."""
    if name != "auto" and torch.device(name).type != "cuda":
        return torch.device(name)
    if (torch.version.cuda or torch.version.hip) and torch.cuda.is_available():
        if torch.version.cuda:
            require_cupy()
        return torch.device("cuda", torch.cuda.current_device()) if name in ("auto", "cuda") else torch.device(name)
    card = nvidia_card()
    if card and not torch.version.cuda:
        raise UserError(
            f"This machine has an {card}, but PyTorch {torch.__version__} was built without CUDA. Run: pip uninstall "
            f"-y torch && pip install torch cupy-cuda13x (on Windows, take the command from {_TORCH_INSTALL}). "
            f"{_ON_THE_CPU}"
        )
    if card:
        raise UserError(
            f"This machine has an {card}, but PyTorch can't use it with CUDA {torch.version.cuda}. Update the NVIDIA "
            f"driver, or install a PyTorch for an older CUDA from {_TORCH_INSTALL}. {_ON_THE_CPU}"
        )
    if name != "auto":
        raise UserError(f"The device {name!r} was asked for, but no NVIDIA card is visible. {_ON_THE_CPU}")
    return torch.device("cpu")


def _shape_objection(need: Need) -> str:
    if need.dtype != torch.float32:
        return f"the tuned kernels are for float32, not {need.dtype}"
    return f"the tuned kernels need {MOST_FIRST_OUTPUTS} first outputs or fewer" * (
        need.first_outputs > MOST_FIRST_OUTPUTS
    )


_TUNED: dict[str, tuple[str, Callable[[torch.device], bool]]] = {
    "CUDA": ("nnue.kernels.cuda", is_nvidia),
    "Numba": ("nnue.kernels.cpu", lambda device: device.type == "cpu"),
}


@cache
def choose_kernels(need: Need) -> Kernels:
    """The first that can be used. Nothing is timed, so a run repeats."""
    objection = f"the tuned kernels are for NVIDIA cards and CPUs, and this is {device_name(need.device)}"
    for name, (module, runs_on) in _TUNED.items():
        if runs_on(need.device) and not (objection := _shape_objection(need)):
            if is_nvidia(need.device):
                require_cupy()
            return Kernels(name, f"the device is the {device_name(need.device)}", import_module(module))
    return Kernels("plain PyTorch", objection, reference)
