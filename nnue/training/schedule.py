"""What changes from step to step. Steps count from 0."""

import math
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import NamedTuple

from nnue.data.shuffle import derive_key
from nnue.kernels.shapes import StepSettings
from nnue.training.config import Config
from nnue.training.loss import NOISE_OFFSETS
from nnue.training.optimizer_config import MOST_COUNT, Moments, OptimizerConfig, PieceConfig


class Clock(NamedTuple):
    """How far the schedules are, of the length of the stage that began them."""

    step: int
    positions: int
    all_steps: int
    all_positions: int

    @classmethod
    def of(cls, config: Config, step: int = 0) -> "Clock":
        run = config.run
        return cls(step, step * run.batch_size, run.steps, run.steps * run.batch_size)

    def after(self, steps: int, config: Config) -> "Clock":
        return Clock(self.step + steps, self.positions + steps * config.run.batch_size, *self[2:])


def _ease(start: float, end: float, share: float) -> float:
    """Along half a cosine, and held at its end."""
    return end + (start - end) * (1 + math.cos(math.pi * min(max(share, 0), 1))) / 2


def _one_cycle(config: Config, clock: Clock) -> float:
    """As PyTorch's `OneCycleLR`."""
    schedule, step = config.schedule, clock.step
    steps, start = schedule.cycle_steps or clock.all_steps, 1 / schedule.start_divisor
    peak = schedule.cycle_warmup * steps - 1
    if step < peak:
        return _ease(start, 1, step / peak)
    return _ease(1, start / schedule.final_divisor, (step - peak) / max(steps - 1 - peak, 1))


def _piecewise(pieces: list[PieceConfig], value: float, config: Config, clock: Clock) -> float:
    """`value` is where the first piece starts by default. A piece reaches its end with its last step."""
    size, done, left = config.run.batch_size, clock.positions, clock.all_positions
    for piece in pieces:
        start = value if piece.start is None else piece.start
        value, length = start if piece.end is None else piece.end, piece.positions or left
        if done < length:
            share = min(done / max(length - size, 1), 1)
            if piece.shape == "exponential":
                return start * (value / start) ** share
            return _ease(start, value, share) if piece.shape == "cosine" else start + (value - start) * share
        done, left = done - length, left - length
    return value


def learning_rate(config: Config, clock: Clock) -> float:
    schedule, step, steps, peak = config.schedule, clock.step, clock.all_steps, config.optimizer.learning_rate
    if schedule.decay == "one_cycle":
        return peak * _one_cycle(config, clock)
    warmup, factor = min(schedule.warmup_steps, steps // 4), 1.0
    if schedule.learning_rate:
        peak = _piecewise(schedule.learning_rate, peak, config, clock)
    elif schedule.decay == "step":
        factor = schedule.step_factor ** (clock.positions // schedule.step_positions)
    elif schedule.decay == "cosine":
        factor = _ease(1, schedule.final_factor, (step - warmup) / max(steps - 1 - warmup, 1))
    return peak * factor * min((step + 1) / max(warmup, 1), 1)


def lambda_cycle(config: Config, clock: Clock) -> float:
    """From 0 up to 1 and back."""
    step, steps = clock.step, config.loss.lambda_steps or clock.all_steps
    peak = config.loss.lambda_cycle_warmup * steps
    if step < peak:
        return _ease(0, 1, step / peak)
    return _ease(1, 0, (step - peak) / (steps - peak)) if peak < steps else 1


def _plain_lambda(config: Config, clock: Clock) -> float:
    loss = config.loss
    if config.schedule.wdl or loss.wdl is not None:
        return 1 - _piecewise(config.schedule.wdl, loss.wdl or 0, config, clock)
    share = min(clock.step / (loss.lambda_steps or max(clock.all_steps - 1, 1)), 1)
    return loss.start_lambda + (0 if loss.end_lambda is None else loss.end_lambda - loss.start_lambda) * share


def final_lambda(config: Config) -> float:
    """Where its schedule ends."""
    return _plain_lambda(config, Clock.of(config, MOST_COUNT))


def score_weight(config: Config, clock: Clock) -> float:
    """Lambda, before jitter and before it is clamped to 0..1."""
    return _plain_lambda(config, clock) + config.loss.lambda_cycle * lambda_cycle(config, clock)


def _corrected(step: StepSettings, config: OptimizerConfig, updates: int, moments: Moments) -> StepSettings:
    """For the moments' start at zero, in the last of so many updates."""
    beta1, beta2, count = moments.beta1, moments.beta2, updates - moments.missed
    first = 1 / (1 - beta1 ** (count + count % 2 if config.name == "rangerlite" else count))
    second = 1 / (1 - beta2**count)
    if config.name != "ranger":
        return step._replace(first_correction=first, second_correction=second) if config.bias_correction else step
    most = 2 / (1 - beta2) - 1
    length = most - 2 * count * beta2**count * second  # RAdam's estimate of how many gradients the square holds
    if length <= 5:  # too few: it moves by the mean alone, as the root is then epsilon
        rate = step.learning_rate * first
        return step._replace(learning_rate=rate, first_correction=config.resolved_epsilon, second_correction=0)
    rectifier = math.sqrt((length - 4) * (length - 2) * most / ((most - 4) * (most - 2) * length * second))
    return step._replace(learning_rate=step.learning_rate * rectifier * first)


@dataclass
class Schedule:
    """The little that a step's settings need of the steps before it. It is saved with each checkpoint."""

    clock: Clock
    lambda_drift: float = 0.0
    updates: int = 0
    """Since the optimizer's state was new, as the next two."""
    squared_rates: float = 0.0
    missed: dict[str, int] = field(default_factory=dict)
    """For each tensor that an earlier stage froze, how many of the updates."""

    def advance(self, config: Config, steps: int) -> list[list[float]]:
        """For each of the next steps, its `StepSettings` for each of the `distinct_moments`, one after the other."""
        rows, distinct = [], config.optimizer.distinct_moments(self.missed)
        for _ in range(steps):
            step = self._next(config)
            rows.append(
                [value for each in distinct for value in _corrected(step, config.optimizer, self.updates, each)]
            )
        return rows

    def _next(self, config: Config) -> StepSettings:
        clock, loss, optimizer = self.clock, config.loss, config.optimizer
        self.clock, self.updates = clock.after(1, config), self.updates + 1
        rate, blend = learning_rate(config, clock), 0.0
        if optimizer.name in ("ranger", "rangerlite"):
            blend = optimizer.lookahead_blend * (self.updates % optimizer.lookahead_steps == 0)
        elif optimizer.name == "schedulefree":
            self.squared_rates += rate**2
            blend = rate**2 / self.squared_rates if self.squared_rates else 1.0

        key = derive_key("lambda", config.run.seed, clock.step)
        normal = NormalDist().inv_cdf(((key >> 32) + 0.5) / 2**32)
        fresh = loss.lambda_drift * math.sqrt(1 - loss.lambda_drift_decay**2)
        self.lambda_drift = loss.lambda_drift_decay * self.lambda_drift + fresh * normal
        noise = lambda_cycle(config, clock) if loss.noise_follows_cycle else 1
        return StepSettings(
            learning_rate=rate,
            blend=blend,
            even=1 - self.updates % 2,
            score_weight=score_weight(config, clock) + noise * self.lambda_drift,
            jitter=noise * loss.lambda_jitter,
            jitter_offset=key % NOISE_OFFSETS,
        )


def averages_after(config: Config, steps: int) -> bool:
    """Whether the weights after so many of a stage's steps join the average: at each interval, and at the end."""
    optimizer, size = config.optimizer, config.run.batch_size
    if optimizer.average_from is None or steps * size < optimizer.average_from:
        return False
    since, interval = steps * size - optimizer.average_from, optimizer.average_every
    return steps == config.run.steps or since // interval != (since - size) // interval
