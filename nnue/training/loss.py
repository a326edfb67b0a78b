"""The loss. What depends on the net has a fused form in `kernels/cuda/loss.cuh`.

bullet's sigmoid is Stockfish's win rate with an offset of 0.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nnue.board.record import MATE
from nnue.errors import require_unset
from nnue.features.batch import count_men, labels
from nnue.kernels.shapes import SETTINGS_SIZE, StepSettings
from nnue.model.description import Description
from nnue.model.network import RawOutputs
from nnue.training.config import LossConfig
from nnue.training.user_loss import UserLoss

NOISE_OFFSETS = 1 << 20
_LONGEST_MATE = 245  # plies
_ENDGAME_MEN, _MIDDLEGAME_MEN = 8, 24


def win_rate(score: Tensor, offset: float, scaling: float) -> Tensor:
    """The expected result: the chance of a win, plus half that of a draw."""
    return 0.5 * (1 + ((score - offset) / scaling).sigmoid() - ((-score - offset) / scaling).sigmoid())


class Targets(NamedTuple):
    """The rows of what `Loss.targets` gives for a step."""

    target: Tensor
    weight: Tensor
    exponent: Tensor
    result: Tensor
    score: Tensor


class Loss:
    def __init__(self, config: LossConfig, description: Description, device: torch.device) -> None:
        self.config = config
        self.raw_per_unit = description.raw_per_unit
        if not description.outcome:
            require_unset(config, "loss", ["cross_entropy"], "unless a layer's activation is wdl")
        self.users = UserLoss(config.function, bool(description.outcome), device) if config.function else None
        self._of_output, self._of_score = (config.in_offset, config.in_scaling), (config.out_offset, config.out_scaling)
        if config.name == "sigmoid":
            self._of_output, self._of_score = (0, description.eval_scale), (0, config.scale or description.eval_scale)
        # Every int16 score's win rate. Negative ones index it from its end.
        self._scored = self._score_win_rates(torch.arange(1 << 16).short().double()).float().to(device)
        # Each step takes its own stretch of this, which is the same on every device and needs no saved state.
        noise = np.random.RandomState(0).standard_normal(NOISE_OFFSETS if config.lambda_jitter else 0)
        self._noise = torch.tensor(noise, dtype=torch.float32, device=device)

    def targets(self, boards: Tensor, settings: Tensor) -> Tensor:
        """[steps, `Targets`, positions] for boards [steps, positions, 40]."""
        config, (score, result) = self.config, labels(boards)
        step = StepSettings(*settings.T[:SETTINGS_SIZE, :, None])
        scored = result.where(score.isnan(), self._scored[score.nan_to_num().long()])  # each stands in for the other
        score_weight = torch.as_tensor(step.score_weight)
        if config.lambda_jitter:
            places = torch.as_tensor(step.jitter_offset).long() + torch.arange(score.shape[1], device=score.device)
            score_weight = score_weight + step.jitter * self._noise[places % NOISE_OFFSETS]
        target = scored.where(result.isnan(), result).lerp(scored, score_weight.clamp(0, 1))

        weight, exponent = torch.full_like(target, 1 / target.shape[1]), torch.full_like(target, config.exponent)
        if config.weight_boost:
            weight = (
                1 + (2**config.weight_boost - 1) * ((scored - 0.5) ** 2 * scored * (1 - scored)) ** config.weight_power
            )
            weight = weight / weight.sum(dim=1, keepdim=True, dtype=torch.float64).float()
        if config.endgame_reduction:
            endgame = (_MIDDLEGAME_MEN - count_men(boards).float()) / (_MIDDLEGAME_MEN - _ENDGAME_MEN)
            exponent = exponent - config.endgame_reduction * endgame.clamp(0, 1)
            weight = weight * config.exponent / exponent * config.endgame_error ** (config.exponent - exponent)
        return torch.stack(Targets(target, weight, exponent, result, score), dim=1)

    def __call__(self, outputs: RawOutputs, targets: Tensor) -> Tensor:
        """The loss of positions with these `Targets`. The sparsity term is the step's to add."""
        config, (target, weight, exponent, result, score) = self.config, targets
        units = (outputs.psqt + outputs.positional).float() / self.raw_per_unit
        logits = None if outputs.logits is None else outputs.logits.float()
        if self.users:
            losses = self.users(output=units, logits=logits, score=score, result=result, target=target)
        else:
            error = win_rate(units, *self._of_output) - target
            losses = error.abs() ** exponent * (1 + config.asymmetry * (error > 0))
        if logits is not None and config.cross_entropy:
            happened = 2 * result[:, None] == torch.arange(3, device=result.device)  # nothing, without a result
            losses = losses - config.cross_entropy * (logits.log_softmax(1) * happened).sum(1)
        return (weight * losses).sum()

    def cuda_constants(self) -> dict[str, float]:
        (offset, scaling), config = self._of_output, self.config
        return {
            "IN_OFFSET": offset,
            "IN_SCALING": scaling,
            "ASYMMETRY": config.asymmetry,
            "CROSS_ENTROPY": config.cross_entropy,
        }

    def _score_win_rates(self, score: Tensor) -> Tensor:
        config = self.config
        mate = config.mate_base + config.mate_bonus * config.mate_decay ** (MATE - score.abs()).clamp(min=0)
        remapped = torch.where(score.abs() >= MATE - _LONGEST_MATE, score.sign() * mate, score)
        return win_rate(score if config.name == "sigmoid" else remapped, *self._of_score)
