"""Judging the net that a run would export: its loss on held-out games, and whether the engine would overflow."""

import logging
import time
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from nnue.features.batch import as_boards
from nnue.kernels.shapes import StepSettings
from nnue.netfile.arithmetic import ExactNet
from nnue.netfile.hazards import checked_positions, count_differences, describe_differences
from nnue.netfile.integer_net import POSITIONS_AT_ONCE
from nnue.training.callbacks import RunCallback
from nnue.training.health import Checked, note_seen_rows, report_health
from nnue.training.module import NnueModule
from nnue.training.schedule import final_lambda
from nnue.training.steps.base import Step

log = logging.getLogger(__name__)

_BATCH = 16_384
_POSITIONS_AT_ONCE_ON_A_GPU = 512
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
            torch.manual_seed(0)
        return torch.stack([step.judge(step.expand(part), own.contiguous())[1] for part, own in parts]).sum()


def _checked(step: Step) -> Checked:
    columns, integers = step.network.columns, step.integers()
    indices, bucket = step.expand(as_boards(checked_positions()))
    own, first = ExactNet(torch, columns.own, integers), columns.own.layers[0].weight
    at_once = _POSITIONS_AT_ONCE_ON_A_GPU if indices.is_cuda else POSITIONS_AT_ONCE
    parts = zip(indices.split(at_once, dim=1), bucket.split(at_once), strict=True)
    dense = {name: integers[name] for name in columns.own.upper_names} | {first: columns.spread(integers[first])}
    return Checked(integers, dense, [(columns.spread(own.accumulators(part)), each) for part, each in parts])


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
            self._validate(module)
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

    def _validate(self, module: NnueModule, with_health: bool = False) -> None:
        with module.step.with_result():
            checked = _checked(module.step)
            net = ExactNet(torch, module.network.columns.whole, checked.dense)
            differences = count_differences(net, checked.accumulators)
            metrics: dict[str, float] = {"validation/overflowing_positions": max(differences.values(), default=0)}
            if self._held_out:
                module.progress.validation_loss = metrics["validation/loss"] = self._held_out.loss()
            if with_health:
                started = time.perf_counter()
                by_bucket = self._held_out.by_bucket() if self._held_out and net.description.inputs.buckets > 1 else {}
                metrics |= {f"validation_by_bucket/{bucket}": loss for bucket, loss in by_bucket.items()}
                report_health(module, checked)
                self._health_due = module.progress.timed_seconds + (time.perf_counter() - started) / _HEALTH_SHARE
        if differences:
            log.warning("Warning: as it is now, the net would not be exported: %s", describe_differences(differences))
        module.report(metrics)
