"""Stockfish's win-rate loss. `kernels/cuda/loss.cuh` is its fused form."""

from torch import Tensor

from nnue.features.batch import Batch
from nnue.model.network import RawOutputs
from nnue.training.config import LossConfig


def win_rate(score: Tensor, offset: float, scaling: float) -> Tensor:
    """The expected result: the chance of a win, plus half that of a draw."""
    return 0.5 * (1 + ((score - offset) / scaling).sigmoid() - ((-score - offset) / scaling).sigmoid())


class WinRateLoss:
    def __init__(self, config: LossConfig, raw_per_unit: int) -> None:
        self.config = config
        self.raw_per_unit = raw_per_unit

    def __call__(self, outputs: RawOutputs, batch: Batch, score_weight: Tensor | float) -> Tensor:
        """The batch's mean. `score_weight` is lambda."""
        config = self.config
        predicted = win_rate(
            (outputs.psqt + outputs.positional) / self.raw_per_unit, config.in_offset, config.in_scaling
        )
        scored = win_rate(batch.score, config.out_offset, config.out_scaling)
        target = score_weight * scored + (1 - score_weight) * batch.result
        return (predicted - target).abs().pow(config.exponent).mean()

    def cuda_constants(self) -> dict[str, float]:
        names = ("exponent", "in_offset", "in_scaling", "out_offset", "out_scaling")
        return {name.upper(): getattr(self.config, name) for name in names}
