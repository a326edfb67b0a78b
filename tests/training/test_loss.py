import math

import pytest
import torch

from nnue.errors import UserError
from nnue.features.batch import as_boards
from nnue.kernels.shapes import StepSettings
from nnue.model.network import RawOutputs
from nnue.model.presets import preset
from nnue.training.config import LossConfig
from nnue.training.loss import Loss
from tests.support.custom import config_of
from tests.support.games import random_game, to_records
from tests.support.steps import spread

CPU = torch.device("cpu")


def win_rate(x, offset, scaling):
    return 0.5 * (1 + 1 / (1 + math.exp((offset - x) / scaling)) - 1 / (1 + math.exp((offset + x) / scaling)))


def test_the_full_loss_is_its_formula():
    options = {"out_offset": 250, "out_scaling": 2000, "asymmetry": 0.23, "weight_boost": 4, "weight_power": 0.7}
    loss = Loss(LossConfig(**options, endgame_reduction=0.3, endgame_error=0.2), preset("small"), CPU)
    scores = [31_999, -31_990, 31_755, -31_754, 0]
    turns = [turn for seed in range(10) for turn in random_game(seed)][::5]
    turns = [
        (b, move, scores[n] if n < len(scores) else score % 900 - 450, r) for n, (b, move, score, r) in enumerate(turns)
    ]
    raw = torch.linspace(-9000, 9000, len(turns))

    total = weights = 0
    for (board, _, score, result), output in zip(turns, raw.tolist(), strict=True):
        if abs(score) >= 31_755:
            score = math.copysign(4000 + 4000 * 0.85 ** (32_000 - abs(score)), score)
        p, q = win_rate(score, 250, 2000), win_rate(output / 16, 270, 340)
        target, weight = 0.7 * p + 0.3 * (result + 1) / 2, 1 + 15 * ((p - 0.5) ** 2 * p * (1 - p)) ** 0.7
        power = 2.5 - 0.3 * min(max((24 - len(board.piece_map())) / 16, 0), 1)
        total += weight * 2.5 / power * 0.2 ** (2.5 - power) * abs(target - q) ** power * (1.23 if q > target else 1)
        weights += weight

    (targets,) = loss.targets(as_boards(to_records(turns))[None], torch.tensor([StepSettings(score_weight=0.7)]))
    assert float(loss(RawOutputs(0.25 * raw, 0.75 * raw), targets)) == pytest.approx(total / weights, rel=1e-5)


def test_jitter_is_normal_new_in_each_step_and_clamped(sample_records):
    records = spread(sample_records, 20_000)
    records["score"], records["flags"] = 30_000, 0  # a win by the score and a loss by the result: the target is lambda
    steps = [
        StepSettings(score_weight=mean, jitter=0.05, jitter_offset=at) for mean, at in [(0.5, 7), (0.5, 1e6), (1, 7)]
    ]
    loss = Loss(LossConfig(lambda_jitter=0.05), preset("small"), CPU)
    first, second, high = loss.targets(as_boards(records).expand(3, -1, -1), torch.tensor(steps))[:, 0]
    assert (float(first.mean()), float(first.std())) == pytest.approx((0.5, 0.05), rel=0.02)
    assert abs(torch.corrcoef(torch.stack([first, second]))[0, 1]) < 0.03
    assert high.max() <= 1 and float((high > 0.9999).float().mean()) == pytest.approx(0.5, abs=0.02)


def test_the_sigmoid_loss_is_bullets_with_the_cross_entropy_added():
    keys = {"loss.scale": 160, "loss.exponent": 2.6, "loss.cross_entropy": 0.1}
    config = config_of("wdl", **keys)
    turns = [(b, move, score % 3000 - 1500, r) for seed in range(9) for b, move, score, r in random_game(seed)[::9]]
    outputs, logits = torch.linspace(-900, 900, len(turns)), torch.randn(len(turns), 3)
    total = 0
    for (_, _, score, result), output, three in zip(turns, outputs.tolist(), logits.tolist(), strict=True):
        target = 0.25 * (result + 1) / 2 + 0.75 / (1 + math.exp(-score / 160))
        total += abs(1 / (1 + math.exp(-output / 400)) - target) ** 2.6
        total -= 0.1 * math.log(math.exp(three[result + 1]) / sum(map(math.exp, three)))
    loss = Loss(config.loss, config.description, CPU)
    (targets,) = loss.targets(as_boards(to_records(turns))[None], torch.tensor([StepSettings(score_weight=0.75)]))
    assert float(loss(RawOutputs(0 * outputs, outputs, logits), targets)) == pytest.approx(total / len(turns), rel=1e-5)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def loss(output, scores): return output", "takes scores, which nothing supplies; did you mean score"),
        ("def loss(logits): return logits", "takes logits, which nothing supplies"),
        ("def loss(output, target): return output[:, None] - target", r"shape \[30, 30\] for 30 positions"),
        ("def loss(output): return output.sum().item()", "it must give a tensor"),
        ("def loss(target): return target", "has no gradient"),
        ("def loss(output):\n    return output.nothing()", "failed in line 2: AttributeError"),
    ],
)
def test_a_users_loss_is_tried_at_the_start(tmp_path, code, message):
    (tmp_path / "mine.py").write_text(code)
    with pytest.raises(UserError, match=f"loss.function: .*mine.py:loss .*{message}"):
        Loss(LossConfig(function=f"{tmp_path}/mine.py:loss"), preset("small"), CPU)
