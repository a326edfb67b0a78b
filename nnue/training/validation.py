"""Judging the net that a run would export: its loss on held-out games, and whether the engine would overflow."""

import logging

import numpy as np
import torch

from nnue.features.batch import as_boards
from nnue.kernels.shapes import StepSettings
from nnue.netfile.arithmetic import ExactNet
from nnue.netfile.hazards import checked_positions, count_differences, describe_differences
from nnue.netfile.integer_net import POSITIONS_AT_ONCE
from nnue.training.callbacks import RunCallback
from nnue.training.module import NnueModule
from nnue.training.schedule import final_lambda
from nnue.training.steps.base import Step

log = logging.getLogger(__name__)

_BATCH = 16_384
_POSITIONS_AT_ONCE_ON_A_GPU = 512
_LONGEST_DEFAULT_INTERVAL = 100_000_000
_SHORTEST_DEFAULT_INTERVAL = 1_000_000
_TRAINED_BY_VALIDATED = 100  # keeps validation to about 1% of the time


def held_out_loss(step: Step, records: np.ndarray, score_weight: float) -> float:
    """At one lambda and without jitter, so that all of a run's validations compare."""
    boards = as_boards(records).to(step.expand.device)
    settings = torch.tensor([StepSettings(score_weight=score_weight)], device=boards.device)
    parts = zip(boards.split(_BATCH), step.loss.targets(boards[None], settings)[0].split(_BATCH, dim=1), strict=True)
    return torch.stack([step.judge(step.expand(part), targets.contiguous())[1] for part, targets in parts]).sum().item()


def engine_differences(step: Step) -> dict[str, int]:
    indices, bucket = step.expand(as_boards(checked_positions()))
    net = ExactNet(torch, step.network.description, step.integers())
    return count_differences(
        net, indices, bucket, _POSITIONS_AT_ONCE_ON_A_GPU if indices.is_cuda else POSITIONS_AT_ONCE
    )


class Validation(RunCallback):
    """Before the first step, at intervals, and after the last."""

    def __init__(self, records: np.ndarray) -> None:
        self.records = records

    def started(self, module: NnueModule) -> None:
        run, shortest = module.config.run, max(_SHORTEST_DEFAULT_INTERVAL, _TRAINED_BY_VALIDATED * len(self.records))
        self._interval = run.validate_every or max(min(run.positions // 10, _LONGEST_DEFAULT_INTERVAL), shortest)
        self._intervals_done = module.progress.positions // self._interval
        if module.progress.steps == 0:
            self._validate(module)
            module.progress.validation_loss_start = module.progress.validation_loss

    def advanced(self, module: NnueModule) -> None:
        intervals = module.progress.positions // self._interval
        if intervals > self._intervals_done or module.progress.steps == module.config.run.steps:
            self._intervals_done = intervals
            self._validate(module)

    def _validate(self, module: NnueModule) -> None:
        with module.step.with_result():
            differences = engine_differences(module.step)
            metrics: dict[str, float] = {"validation/overflowing_positions": max(differences.values(), default=0)}
            if len(self.records):
                loss = held_out_loss(module.step, self.records, final_lambda(module.config))
                module.progress.validation_loss = metrics["validation/loss"] = loss
        if differences:
            log.warning("Warning: as it is now, the net would not be exported: %s", describe_differences(differences))
        for logger in module.loggers:
            logger.log_metrics(metrics, module.progress.steps)
