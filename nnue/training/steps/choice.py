"""Which kind of step a run takes, and why."""

import torch

from nnue.features.batch import Expander
from nnue.kernels import reference
from nnue.kernels.choice import choose_kernels
from nnue.kernels.shapes import MOST_FIRST_OUTPUTS
from nnue.model import sparse_linear
from nnue.model.network import Network
from nnue.training.config import Config
from nnue.training.loss import Loss
from nnue.training.optimizer import Optimizer
from nnue.training.steps.autograd import AutogradStep
from nnue.training.steps.base import Step
from nnue.training.steps.fused import FusedStep
from nnue.training.steps.upper_layers import AutogradUpperLayers


def choose_step(
    config: Config, network: Network, optimizer: Optimizer, loss: Loss, device: torch.device
) -> tuple[Step, str]:
    """The step for a network that is on `device`, and a line for the log."""
    kernels = choose_kernels(device)
    expand = Expander(network.description.inputs, device, use_cuda=device.type == "cuda")
    description = network.description
    parts = network, optimizer, loss, expand
    if config.run.kernels == "reference" or kernels.module is None:
        reason = "run.kernels is reference" if kernels.module else kernels.reason
        return AutogradStep(*parts, reference.sum_rows), f"plain PyTorch, because {reason}"
    if not network.quantization_aware or description.layers[0].outputs > MOST_FIRST_OUTPUTS:
        need = (
            f"{MOST_FIRST_OUTPUTS} first outputs or fewer" if network.quantization_aware else "model.quantization_aware"
        )
        reason = f"the fused kernels need {need}, and {kernels.reason}"
        return AutogradStep(
            *parts, sparse_linear.sum_rows
        ), f"{kernels.name} sparse layer and plain PyTorch, because {reason}"
    step, line = FusedStep(*parts, kernels.module), f"fused {kernels.name}, because {kernels.reason}"
    if expand.use_cuda and isinstance(step.forward.upper_layers, AutogradUpperLayers):
        line += (
            f"; the upper layers are plain PyTorch, because {'of loss.function' if loss.users else 'they are large'}"
        )
    return step, line
