"""Each optimizer, against its formula in float64."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from nnue.kernels import reference
from nnue.kernels.shapes import (
    ADAMW,
    NEAREST,
    RANGER,
    RANGER_LITE,
    SCHEDULE_FREE,
    STATE_PLANES,
    TOWARD_ZERO,
    UNROUNDED,
    Part,
    RowSums,
    Rule,
    StepSettings,
    Trained,
    group_rows,
)
from nnue.training.schedule import Clock, Schedule
from nnue.training.settings import build_config

B1, B2, EPSILON, RATE, WARMUP = 0.8, 0.95, 1e-3, 0.08, 4
OWN_DECAY, SHARED_DECAY, GRADIENT_SCALE, DECAY_SCALE = 0.3, 0.1, 0.5, 2.0
SCALE, LOW, HIGH = 64.0, -0.3, 0.25
KINDS = {
    "adamw": ADAMW,
    "uncorrected": ADAMW,
    "ranger": RANGER,
    "rangerlite": RANGER_LITE,
    "schedulefree": SCHEDULE_FREE,
}


class Formula:
    """One parameter, as the published rules read. `step` returns the weights that it clipped."""

    def __init__(self, name, weight, decay):
        self.name, self.decay, self.t, self.rates = name, decay * DECAY_SCALE, 0, []
        self.w = self.slow = self.z = self.x = weight.double()
        self.m = self.v = torch.zeros_like(self.w)
        self.momenta = [self.m, self.m]

    def step(self, g, low, high):
        self.t = t = self.t + 1
        rate = RATE * min(1, t / WARMUP)
        self.v = B2 * self.v + (1 - B2) * g**2
        root = (self.v / (1 - B2**t)).sqrt() + EPSILON
        if self.name == "adamw":
            self.m = B1 * self.m + (1 - B1) * g
            self.w = (self.w * (1 - rate * self.decay) - rate * self.m / (1 - B1**t) / root).clamp(low, high)
            return self.w
        if self.name in ("uncorrected", "ranger"):
            self.m = B1 * self.m + (1 - B1) * g
            size, direction, most = 1, self.m / (self.v.sqrt() + EPSILON), 2 / (1 - B2) - 1
            if self.name == "ranger":
                size, r = 1 / (1 - B1**t), most - 2 * t * B2**t / (1 - B2**t)
                if r > 5:
                    size *= ((1 - B2**t) * (r - 4) * (r - 2) * most / ((most - 4) * (most - 2) * r)) ** 0.5
                else:
                    direction = self.m
            self.w = fast = (self.w * (1 - rate * size * self.decay) - rate * size * direction).clamp(low, high)
            if self.name == "ranger" and t % 6 == 0:
                self.w = self.slow = 0.5 * fast + 0.5 * self.slow
            return fast
        if self.name == "rangerlite":
            a = self.momenta[t % 2] = B1**2 * self.momenta[t % 2] + (1 - B1**2) * g
            n = (2 * a - self.momenta[1 - t % 2]) / 5**0.5
            correction = 1 - B1 ** (2 * np.ceil(t / 2))
            self.w = fast = (self.w * (1 - rate * self.decay) - rate / correction * n / root).clamp(low, high)
            if t % 5 == 0:
                self.w = self.slow = 0.5 * fast + 0.5 * self.slow
            return fast
        self.rates.append(rate**2)
        c = rate**2 / sum(self.rates)
        self.z = (self.z - rate * (g / root + self.decay * self.w)).clamp(low, high)
        self.x = (1 - c) * self.x + c * self.z
        self.w = B1 * self.x + (1 - B1) * self.z
        return self.z


def test_the_adamw_formula_is_pytorchs():
    torch.manual_seed(0)
    theirs = torch.randn(9, 5, dtype=torch.float64, requires_grad=True)
    ours = Formula("adamw", theirs.detach().clone(), OWN_DECAY)
    optimizer = torch.optim.AdamW([theirs], RATE, (B1, B2), EPSILON, ours.decay)
    for t in range(1, 7):
        theirs.grad, optimizer.param_groups[0]["lr"] = torch.randn_like(theirs), RATE * min(1, t / WARMUP)
        optimizer.step()
        ours.step(theirs.grad, -99, 99)
    assert_close(ours.w, theirs.detach())


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize(
    ("width", "dtype", "rounding"),
    [
        (136, torch.int16, NEAREST),
        (8, torch.int32, TOWARD_ZERO),
        (3, torch.int8, NEAREST),
        (6, torch.float32, UNROUNDED),
    ],
)
def test_update_is_the_rule_with_clip_merge_and_rounding(backend, name, width, dtype, rounding):
    rows, device, rule = 150, backend.device, Rule(KINDS[name], B1, B2, EPSILON)
    shared_rows = torch.cat([torch.arange(100) % 3, torch.full((50,), -1)])
    starts = [0.03 * torch.randn(count, width) for count in (rows, 3)]
    own, shared = (Formula(name, *each) for each in zip(starts, (OWN_DECAY, SHARED_DECAY), strict=True))

    def trained():
        def part(weight, decay):
            planes = [weight * (plane in ("slow weights", "z", "x")) for plane in STATE_PLANES[rule.kind]]
            return Part(weight.clone().to(device), torch.stack(planes).to(device), decay)

        groups = group_rows(shared_rows.numpy(), np.ones(rows, bool), device)
        return Trained(
            *map(part, starts, (OWN_DECAY, SHARED_DECAY)), shared_rows.to(device), groups, SCALE, LOW, HIGH, rounding
        )

    def by_row(shared):
        return torch.cat([shared, torch.zeros(1, width)])[shared_rows]

    keys = {"name": name, "learning_rate": RATE, "beta1": B1, "beta2": B2, "epsilon": EPSILON}
    keys |= {"name": "adamw", "bias_correction": False} if name == "uncorrected" else {}
    config = build_config(
        {f"optimizer.{key}": value for key, value in keys.items()}
        | {"schedule.decay": "constant", "schedule.warmup_steps": WARMUP}
    )
    fused, plain, schedule, clipped = trained(), trained(), Schedule(Clock.of(config)), 0
    integers = torch.empty(rows, width, dtype=dtype, device=device)
    for _ in range(12):
        location = torch.randperm(rows).int().where(torch.rand(rows) < 0.6, -1)
        sums = 0.01 * (torch.randn(rows, width) + torch.linspace(-1, 1, width))
        to_own = SCALE * sums[location].double() * (location >= 0)[:, None]
        to_shared = torch.zeros(3, width).double().index_add_(0, shared_rows[:100], to_own[:100])
        offsets = by_row(shared.step(GRADIENT_SCALE * to_shared, LOW, HIGH))
        clipped += (own.step(GRADIENT_SCALE * to_own, LOW - offsets, HIGH - offsets) + offsets > HIGH - 1e-9).sum()

        settings = StepSettings(*schedule.advance(config, 1)[0])._replace(
            gradient_scale=GRADIENT_SCALE, decay_scale=DECAY_SCALE
        )
        settings, gradient = torch.tensor(settings, device=device), RowSums(sums.to(device), location.to(device))
        squares = backend.kernels.gradient_squares(fused, gradient).sum()
        assert float(squares) == pytest.approx(float(to_own.square().sum() + to_shared.square().sum()), rel=1e-5)
        backend.kernels.update(fused, gradient, rule, settings, integers)
        reference.update(plain, to_own.float().to(device), to_shared.float().to(device), rule, settings)

    assert clipped > 20
    for tensor in (fused, plain):
        for part, formula in ((tensor.own, own), (tensor.shared, shared)):
            assert_close(part.weight.cpu().double(), formula.w, rtol=1e-4, atol=1e-5)
            last = {"ranger": formula.slow, "rangerlite": formula.slow, "schedulefree": formula.x}.get(name, formula.v)
            assert_close(part.state[-1].cpu().double(), last, rtol=1e-4, atol=1e-5)
    merged = fused.own.weight.cpu() + by_row(fused.shared.weight.cpu())
    assert torch.equal(integers.cpu(), (torch.round, torch.trunc, torch.clone)[rounding](merged * SCALE).to(dtype))
