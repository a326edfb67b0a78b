"""Judging the net that a run would export: its loss on held-out games, and now and then its health."""

import time
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from nnue.features.batch import as_boards
from nnue.kernels.shapes import StepSettings
from nnue.training.callbacks import RunCallback
from nnue.training.health import note_seen_rows, report_health
from nnue.training.module import NnueModule
from nnue.training.schedule import final_lambda
from nnue.training.steps.base import Step

_BATCH = 16_384
_LONGEST_DEFAULT_INTERVAL = 100_000_000
_SHORTEST_DEFAULT_INTERVAL = 1_000_000
_TRAINED_BY_VALIDATED = 100  # keeps validation to about 1% of the time
_HEALTH_SHARE = 0.005  # of the time
_FIRST_HEALTH_SECONDS = 0.1  # a guess


class HeldOut:
    """At one lambda and without jitter, so that all of a stage's validations compare."""

    def __init__(self, step: Step, records: np.ndarray, score_weight: float) -> None:
        self._step, self._boards = step, as_boards(records).to(step.expand.device)
        settings = torch.tensor([StepSettings(score_weight=score_weight)], device=self._boards.device)
        self._targets = step.loss.targets(self._boards[None], settings)[0]

    def loss(self) -> float:
        return self._sum(self._boards, self._targets).item()

    def by_bucket(self) -> dict[int, float]:
        """Their mean, weighted by their numbers of positions, is the loss."""
        sums = [
            self._sum(self._boards[chosen], self._targets[:, chosen]) * len(self._boards) / len(chosen)
            for chosen in self._buckets.values()
        ]
        return dict(zip(self._buckets, torch.stack(sums).tolist(), strict=True))

    @cached_property
    def _buckets(self) -> dict[int, Tensor]:
        bucket = torch.cat([self._step.expand(part).bucket for part in self._boards.split(_BATCH)])
        return {each: (bucket == each).nonzero()[:, 0] for each in bucket.unique().tolist()}

    def _sum(self, boards: Tensor, targets: Tensor) -> Tensor:
        step, parts = self._step, zip(boards.split(_BATCH), targets.split(_BATCH, dim=1), strict=True)
        if step.loss.users:
            step.loss.users.seed(0)
        return torch.stack([step.judge(step.expand(part), own.contiguous())[1] for part, own in parts]).sum()


class Validation(RunCallback):
    """Before the run's first step, at intervals, and after a stage's last. The net's health too, as time allows."""

    def started(self, module: NnueModule) -> None:
        run, records = module.config.run, module.data.stream.held_out
        shortest = max(_SHORTEST_DEFAULT_INTERVAL, _TRAINED_BY_VALIDATED * len(records))
        self._interval = run.validate_every or max(min(run.positions // 10, _LONGEST_DEFAULT_INTERVAL), shortest)
        self._intervals_done = self._intervals(module)
        self._held_out = HeldOut(module.step, records, final_lambda(module.config)) if len(records) else None
        self._health_due = module.progress.timed_seconds + _FIRST_HEALTH_SECONDS / _HEALTH_SHARE
        self._began, self._spent = time.perf_counter(), 0.0
        if module.progress.steps == 0:
            self._validate(module, with_health=False)
            module.progress.validation_loss_start = module.progress.validation_loss
            self._began = time.perf_counter()

    def advanced(self, module: NnueModule) -> None:
        progress, intervals = module.progress, self._intervals(module)
        if intervals == self._intervals_done and not module.is_complete:
            return
        module.wait()
        self._intervals_done, started = intervals, time.perf_counter()
        module.require_finite()
        note_seen_rows(module)
        self._validate(module, *module.ranks.any(module.is_complete or progress.timed_seconds >= self._health_due))
        best, loss = progress.best_validation_loss, progress.validation_loss
        if all(module.ranks.any(loss is not None and (best is None or loss < best))):
            progress.best_validation_loss, progress.best_steps = loss, progress.steps
        self._spent += time.perf_counter() - started
        module.report({"time/validation_and_health": self._spent / (time.perf_counter() - self._began)})

    def _intervals(self, module: NnueModule) -> int:
        return module.progress.stage_steps * module.config.run.batch_size // self._interval

    def _validate(self, module: NnueModule, with_health: bool) -> None:
        with module.step.with_result():
            if self._held_out:
                module.progress.validation_loss = self._held_out.loss()
                module.report({"validation/loss": module.progress.validation_loss})
            if with_health:
                started = time.perf_counter()
                if self._held_out and module.network.description.inputs.buckets > 1:
                    module.report(
                        {f"validation_by_bucket/{key}": loss for key, loss in self._held_out.by_bucket().items()}
                    )
                report_health(module)
                self._health_due = module.progress.timed_seconds + (time.perf_counter() - started) / _HEALTH_SHARE
