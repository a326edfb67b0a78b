"""New scores for records: a net's exact evaluations, on training's kernels."""

import time

import numpy as np
import torch
from torch import Tensor

from nnue.board.record import LARGEST_SCORE, TEXT_MATE, UNSCORED
from nnue.features.batch import Expander, as_boards
from nnue.kernels.choice import Need, choose_kernels, is_nvidia
from nnue.model.columns import Columns
from nnue.netfile.integer_net import IntegerNet
from nnue.training.config import LossConfig
from nnue.training.loss import Loss, Targets
from nnue.training.steps.forward import Forward

_BATCH = {"cuda": 1 << 17, "cpu": 1 << 13}


class Relabeller:
    def __init__(self, net: IntegerNet, device: torch.device) -> None:
        description = net.description
        kernels = choose_kernels(Need(device, first_outputs=description.layers[0].outputs))
        self.net, self.device = net, device
        self.timed_from, self.timed_positions = 0.0, 0
        """Since the first block, which compiles."""
        self._expand, self._forward = Expander(description.inputs, device, is_nvidia(device)), None
        if kernels.is_tuned:
            integers = {name: torch.tensor(tensor, device=device) for name, tensor in net.tensors.items()}
            self._forward = Forward(
                Columns(description), integers, Loss(LossConfig(), description, device), self._expand, kernels.module
            )
        self.device_name = torch.cuda.get_device_name(device) if self._forward and device.type == "cuda" else "the CPU"

    def __call__(self, records: np.ndarray) -> np.ndarray:
        """In place."""
        if len(records) and self._forward:
            boards = as_boards(records).to(self.device)
            values = torch.cat([self._evaluate(self._forward, part) for part in boards.split(_BATCH[self.device.type])])
            records["score"] = values.clamp(-LARGEST_SCORE, LARGEST_SCORE).short().cpu().numpy()
        elif len(records):
            records["score"] = self.net.evaluate(records).value.clip(-LARGEST_SCORE, LARGEST_SCORE)
        records["flags"] &= 255 ^ UNSCORED ^ TEXT_MATE
        self.timed_positions += len(records) * bool(self.timed_from)
        self.timed_from = self.timed_from or time.perf_counter()
        return records

    def _evaluate(self, forward: Forward, boards: Tensor) -> Tensor:
        targets = torch.ones(len(Targets._fields), len(boards), device=self.device)  # the loss isn't looked at
        psqt, positional, _ = forward(self._expand(boards), targets).upper.outputs
        return self.net.description.value(psqt.long(), positional.long())
