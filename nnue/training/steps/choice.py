"""Which kind of step a run takes, and why."""

import torch

from nnue.features.batch import Expander
from nnue.kernels import reference
from nnue.kernels.choice import choose_kernels
from nnue.model import sparse_linear
from nnue.model.network import Network
from nnue.training.config import Config
from nnue.training.loss import WinRateLoss
from nnue.training.optimizer import Optimizer
from nnue.training.steps.autograd import AutogradStep
from nnue.training.steps.base import Step
from nnue.training.steps.fused import FusedStep


def choose_step(config: Config, network: Network, optimizer: Optimizer, device: torch.device) -> tuple[Step, str]:
    """The step for a network that is on `device`, and a line for the log."""
    kernels = choose_kernels(device)
    expand = Expander(network.description.inputs, device, use_cuda=device.type == "cuda")
    parts = network, optimizer, WinRateLoss(config.loss, network.description.raw_per_unit, device), expand
    if config.run.kernels == "reference" or kernels.module is None:
        reason = "run.kernels is reference" if kernels.module else kernels.reason
        return AutogradStep(*parts, reference.sum_rows), f"plain float32 PyTorch, because {reason}"
    if not network.quantization_aware:
        reason = f"the fused kernels need model.quantization_aware, and {kernels.reason}"
        return AutogradStep(
            *parts, sparse_linear.sum_rows
        ), f"{kernels.name} sparse layer and plain PyTorch, because {reason}"
    return FusedStep(*parts, kernels.module), f"fused {kernels.name}, because {kernels.reason}"
