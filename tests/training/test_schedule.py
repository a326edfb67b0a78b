import numpy as np
import pytest
import torch

from nnue.kernels.shapes import StepSettings
from nnue.training.schedule import Clock, Schedule, averages_after, final_lambda, learning_rate
from nnue.training.settings import build_config

RUN = {"run.positions": 10_010, "run.batch_size": 10, "optimizer.learning_rate": 0.5}


def test_warm_up_then_cosine():
    config = build_config(RUN | {"schedule.warmup_steps": 100, "schedule.final_factor": 0.2})
    rates = [learning_rate(config, Clock.of(config, step)) for step in (0, 49, 100, 550, 1000)]
    assert rates == pytest.approx([0.5 / 100, 0.5 * 50 / 100, 0.5, 0.3, 0.1])


def test_step_decay():
    steps = {"schedule.decay": "step", "schedule.step_positions": 3000, "schedule.step_factor": 0.1}
    config = build_config(RUN | steps | {"schedule.warmup_steps": 0})
    assert [learning_rate(config, Clock.of(config, step)) for step in (0, 299, 300, 900)] == pytest.approx(
        [0.5, 0.5, 0.05, 0.0005]
    )


def test_one_cycle_is_pytorchs_and_then_holds():
    keys = {"decay": "one_cycle", "cycle_steps": 900, "cycle_warmup": 0.05, "final_divisor": 1000}
    config = build_config(RUN | {f"schedule.{key}": value for key, value in keys.items()})
    optimizer = torch.optim.SGD([torch.zeros(1)], 1)
    theirs = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.5, 900, pct_start=0.05, final_div_factor=1000)
    for step in range(900):
        assert learning_rate(config, Clock.of(config, step)) == pytest.approx(theirs.get_last_lr()[0])
        optimizer.step()
        theirs.step()
    assert learning_rate(config, Clock.of(config, 1000)) == pytest.approx(0.5 / 25 / 1000)


def settings(count, **loss):
    config = build_config(RUN | {f"loss.{key}": value for key, value in loss.items()})
    return [StepSettings(*row) for row in Schedule(Clock.of(config)).advance(config, count)]


def test_lambda_moves_linearly():
    steps = settings(1001, end_lambda=0.6)
    assert [steps[step].score_weight for step in (0, 500, 1000)] == pytest.approx([1, 0.8, 0.6])


def test_lambda_cycle_carries_the_jitter():
    steps = settings(
        1000,
        lambda_steps=800,
        lambda_cycle=-0.3,
        lambda_cycle_warmup=0.25,
        lambda_jitter=0.01,
        noise_follows_cycle=True,
    )
    chosen = [steps[step] for step in (0, 100, 200, 500, 800, 999)]
    assert [step.score_weight for step in chosen] == pytest.approx([1, 0.85, 0.7, 0.85, 1, 1])
    assert [step.jitter for step in chosen] == pytest.approx([0, 0.005, 0.01, 0.005, 0, 0])


def test_drift_has_its_spread_and_its_memory():
    drift = np.array(
        [step.score_weight for step in settings(20_000, start_lambda=0.5, lambda_drift=0.02, lambda_drift_decay=0.8)]
    )
    assert (drift.mean(), drift.std(), np.corrcoef(drift[1:], drift[:-1])[0, 1]) == pytest.approx(
        (0.5, 0.02, 0.8), rel=0.04
    )


def test_when_weights_join_the_average():
    config = build_config(RUN | {"optimizer.average_from": 5995, "optimizer.average_every": 1500})
    assert [steps for steps in range(1, 1002) if averages_after(config, steps)] == [600, 750, 900, 1001]


def pieces(key, *items):
    return {f"schedule.{key}.{n}.{name}": value for n, item in enumerate(items, 1) for name, value in item.items()}


def test_pieces_follow_each_other_and_hold_at_their_end():
    rates = pieces(
        "learning_rate",
        {"positions": 30, "end": 0.3},
        {"positions": 20},
        {"positions": 30, "start": 0.4, "end": 0.001, "shape": "exponential"},
        {"positions": 40, "end": 0.401, "shape": "cosine"},
    )
    run = {"run.batch_size": 10, "run.positions": 140, "optimizer.learning_rate": 0.1, "schedule.warmup_steps": 0}
    config = build_config(run | rates | pieces("wdl", {"positions": 90, "start": 0.2}, {"end": 1}))
    steps = [StepSettings(*row) for row in Schedule(Clock.of(config)).advance(config, 14)]
    expected = [0.1, 0.2, 0.3, 0.3, 0.3, 0.4, 0.02, 0.001, 0.001, 0.101, 0.301, 0.401, 0.401, 0.401]
    assert [step.learning_rate for step in steps] == pytest.approx(expected)
    assert [1 - step.score_weight for step in steps] == pytest.approx([0.2] * 10 + [0.4, 0.6, 0.8, 1])
    assert final_lambda(config) == 0
    assert final_lambda(build_config({"loss.wdl": 0.75})) == 0.25
