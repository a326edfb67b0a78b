"""What changes from step to step. Steps count from 0."""

import math
from dataclasses import dataclass
from statistics import NormalDist

from nnue.data.shuffle import derive_key
from nnue.kernels.shapes import StepSettings
from nnue.training.config import Config
from nnue.training.loss import NOISE_OFFSETS


def _ease(start: float, end: float, share: float) -> float:
    """Along half a cosine, and held at its end."""
    return end + (start - end) * (1 + math.cos(math.pi * min(max(share, 0), 1))) / 2


def _one_cycle(config: Config, step: int) -> float:
    """As PyTorch's `OneCycleLR`."""
    schedule = config.schedule
    steps, start = schedule.cycle_steps or config.run.steps, 1 / schedule.start_divisor
    peak = schedule.cycle_warmup * steps - 1
    if step < peak:
        return _ease(start, 1, step / peak)
    return _ease(1, start / schedule.final_divisor, (step - peak) / max(steps - 1 - peak, 1))


def learning_rate(config: Config, step: int) -> float:
    schedule, steps, peak = config.schedule, config.run.steps, config.optimizer.learning_rate
    if schedule.decay == "one_cycle":
        return peak * _one_cycle(config, step)
    warmup, factor = min(schedule.warmup_steps, steps // 4), 1.0
    if schedule.decay == "step":
        factor = schedule.step_factor ** (step * config.run.batch_size // schedule.step_positions)
    elif schedule.decay == "cosine":
        factor = _ease(1, schedule.final_factor, (step - warmup) / max(steps - 1 - warmup, 1))
    return peak * factor * min((step + 1) / max(warmup, 1), 1)


def lambda_cycle(config: Config, step: int) -> float:
    """From 0 up to 1 and back."""
    steps = config.loss.lambda_steps or config.run.steps
    peak = config.loss.lambda_cycle_warmup * steps
    if step < peak:
        return _ease(0, 1, step / peak)
    return _ease(1, 0, (step - peak) / (steps - peak)) if peak < steps else 1


def score_weight(config: Config, step: int) -> float:
    """Lambda, before jitter and before it is clamped to 0..1."""
    loss = config.loss
    share = min(step / (loss.lambda_steps or max(config.run.steps - 1, 1)), 1)
    return (
        loss.start_lambda
        + (loss.final_lambda - loss.start_lambda) * share
        + loss.lambda_cycle * lambda_cycle(config, step)
    )


@dataclass
class Schedule:
    """The little that a step's settings need of the steps before it. It is saved with each checkpoint."""

    step: int = 0
    lambda_drift: float = 0.0
    squared_rates: float = 0.0

    def advance(self, config: Config) -> StepSettings:
        step, loss, optimizer = self.step, config.loss, config.optimizer
        self.step = count = step + 1
        rate, blend, momentum_steps = learning_rate(config, step), 0.0, count
        if optimizer.name == "rangerlite":
            blend, momentum_steps = (
                optimizer.lookahead_blend * (count % optimizer.lookahead_steps == 0),
                count + count % 2,
            )
        elif optimizer.name == "schedulefree":
            self.squared_rates += rate**2
            blend = rate**2 / self.squared_rates if self.squared_rates else 1.0

        key = derive_key("lambda", config.run.seed, step)
        normal = NormalDist().inv_cdf(((key >> 32) + 0.5) / 2**32)
        fresh = loss.lambda_drift * math.sqrt(1 - loss.lambda_drift_decay**2)
        self.lambda_drift = loss.lambda_drift_decay * self.lambda_drift + fresh * normal
        noise = lambda_cycle(config, step) if loss.noise_follows_cycle else 1
        return StepSettings(
            learning_rate=rate,
            first_correction=1 / (1 - optimizer.beta1**momentum_steps),
            second_correction=1 / (1 - optimizer.beta2**count),
            blend=blend,
            even=step % 2,
            score_weight=score_weight(config, step) + noise * self.lambda_drift,
            jitter=noise * loss.lambda_jitter,
            jitter_offset=key % NOISE_OFFSETS,
        )


def averages_after(config: Config, steps: int) -> bool:
    """Whether the weights after so many steps join the average: at each interval from its start on, and at the end."""
    optimizer, size = config.optimizer, config.run.batch_size
    if optimizer.average_from is None or steps * size < optimizer.average_from:
        return False
    since, interval = steps * size - optimizer.average_from, optimizer.average_every
    return steps == config.run.steps or since // interval != (since - size) // interval
