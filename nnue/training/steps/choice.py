"""Which kind of step a run takes, and why."""

import torch

from nnue.features.batch import Expander
from nnue.kernels import reference
from nnue.kernels.choice import Need, choose_kernels, is_nvidia
from nnue.model import sparse_linear
from nnue.model.cuda_head import fits_one_kernel
from nnue.model.network import Network
from nnue.training.config import Config
from nnue.training.loss import Loss
from nnue.training.optimizer import Optimizer
from nnue.training.steps.autograd import AutogradStep
from nnue.training.steps.base import Step
from nnue.training.steps.fused import FusedStep


def choose_step(
    config: Config, network: Network, optimizer: Optimizer, loss: Loss, device: torch.device
) -> tuple[Step, str]:
    """The step for a network that is on `device`, and a line for the log."""
    description, sparse = network.description, choose_kernels(Need(device))
    kernels = choose_kernels(Need(device, first_outputs=description.layers[0].outputs))
    parts = network, optimizer, loss, Expander(description.inputs, device, is_nvidia(device))
    if config.run.kernels == "reference" or not sparse.is_tuned:
        reason = "run.kernels is reference" if sparse.is_tuned else sparse.reason
        return AutogradStep(*parts, reference.sum_rows), f"plain PyTorch, because {reason}"
    if not (network.quantization_aware and kernels.is_tuned):
        reason = "the fused kernels need model.quantization_aware" if kernels.is_tuned else kernels.reason
        line = f"{sparse.name} sparse layer and plain PyTorch, because {reason}"
        return AutogradStep(*parts, sparse_linear.sum_rows), line
    line = f"fused {kernels.name}, because {kernels.reason}"
    if is_nvidia(device) and not fits_one_kernel(description):
        line += "; the upper layers are plain PyTorch, because they are large"
    return FusedStep(*parts, kernels.module), line
