"""What changes from step to step, as a function of the step's number alone."""

import math

from nnue.kernels.shapes import StepSettings
from nnue.training.config import Config


def learning_rate(config: Config, step: int) -> float:
    schedule, steps = config.schedule, config.run.steps
    warmup = min(schedule.warmup_steps, steps // 4)
    if schedule.decay == "step":
        factor = schedule.step_factor ** (step * config.run.batch_size // schedule.step_positions)
    else:
        progress = max(step - warmup, 0) / max(steps - 1 - warmup, 1)
        factor = schedule.final_factor + (1 - schedule.final_factor) * (1 + math.cos(math.pi * progress)) / 2
    return config.optimizer.learning_rate * factor * min((step + 1) / (warmup + 1), 1)


def step_settings(config: Config, step: int) -> StepSettings:
    """Steps count from 0."""
    loss, optimizer = config.loss, config.optimizer
    return StepSettings(
        learning_rate=learning_rate(config, step),
        first_correction=1 / (1 - optimizer.beta1 ** (step + 1)),
        second_correction=1 / (1 - optimizer.beta2 ** (step + 1)),
        score_weight=loss.start_lambda + (loss.final_lambda - loss.start_lambda) * step / max(config.run.steps - 1, 1),
    )
