import math

import pytest
import torch

from nnue.features.batch import Batch
from nnue.model.network import RawOutputs
from nnue.training.config import LossConfig
from nnue.training.loss import WinRateLoss
from nnue.training.schedule import learning_rate, step_settings
from nnue.training.settings import build_config

RUN = {"run.positions": 10_010, "run.batch_size": 10, "optimizer.learning_rate": 0.5}


def test_warm_up_then_cosine():
    config = build_config(RUN | {"schedule.warmup_steps": 100, "schedule.final_factor": 0.2})
    rates = [learning_rate(config, step) for step in (0, 49, 100, 550, 1000)]
    assert rates == pytest.approx([0.5 / 101, 0.5 * 50 / 101, 0.5, 0.3, 0.1])


def test_step_decay():
    steps = {"schedule.decay": "step", "schedule.step_positions": 3000, "schedule.step_factor": 0.1}
    config = build_config(RUN | steps | {"schedule.warmup_steps": 0})
    assert [learning_rate(config, step) for step in (0, 299, 300, 900)] == pytest.approx([0.5, 0.5, 0.05, 0.0005])


def test_lambda_moves_linearly():
    config = build_config(RUN | {"loss.start_lambda": 1.0, "loss.end_lambda": 0.6})
    assert [step_settings(config, step).score_weight for step in (0, 500, 1000)] == pytest.approx([1, 0.8, 0.6])


def test_loss_is_the_formula():
    def win_rate(x, offset, scaling):
        return 0.5 * (1 + 1 / (1 + math.exp((offset - x) / scaling)) - 1 / (1 + math.exp((offset + x) / scaling)))

    cases = [(1600, -400, 250, 1.0), (0, 0, 0, 0.5), (-9000, 100, 31_990, 0.0)]  # psqt, positional, score, result
    expected = [
        abs(0.7 * win_rate(s, 250, 380) + 0.3 * r - win_rate((p + q) / 16, 270, 340)) ** 2.5 for p, q, s, r in cases
    ]
    psqt, positional, score, result = torch.tensor(cases).T
    loss = WinRateLoss(LossConfig(out_offset=250), 16)(
        RawOutputs(psqt, positional), Batch(None, score, result, None), 0.7
    )
    assert float(loss) == pytest.approx(sum(expected) / 3, rel=1e-5)
