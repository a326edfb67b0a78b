"""AdamW's state. The rule itself is in the kernels."""

import numpy as np
import torch
from torch import Tensor, nn

from nnue.kernels import reference
from nnue.kernels.shapes import AdamW, Trained, group_rows
from nnue.model.quantization import QuantizationManager, Weights
from nnue.training.config import OptimizerConfig


class Optimizer(nn.Module):
    """Holds the moments as buffers: loading a checkpoint fills them in place, where a CUDA graph may point."""

    def __init__(self, manager: QuantizationManager, config: OptimizerConfig) -> None:
        super().__init__()
        self.rule = AdamW(config.beta1, config.beta2, config.epsilon, config.weight_decay)
        for name, parameter in manager.named_parameters():
            self.register_buffer(name.replace(".", "_"), parameter.new_zeros(2, *parameter.shape))

    def state_of(self, parameter_name: str) -> Tensor:
        return self.get_buffer(parameter_name.replace(".", "_"))

    def trained(self, name: str, weights: Weights) -> Trained:
        """A tensor as the fused update takes it."""
        used = np.ones(len(weights.own), bool) if weights.spec.used_rows is None else weights.spec.used_rows
        groups = group_rows(weights.shared_rows.cpu().numpy(), used, weights.own.device)
        own = weights.own.detach(), self.state_of(f"{name}.own")
        shared = weights.shared.detach(), self.state_of(f"{name}.shared")
        return Trained(*own, *shared, groups, weights.spec.scale, *weights.limits)

    def plain_step(self, manager: QuantizationManager, loss: Tensor, settings: Tensor) -> None:
        """One step by autograd and the reference rule."""
        parameters = dict(manager.named_parameters())
        gradients = torch.autograd.grad(loss, list(parameters.values()))
        for (name, parameter), gradient in zip(parameters.items(), gradients, strict=True):
            reference.adamw(parameter, self.state_of(name), gradient, self.rule, settings)
        manager.clip()
