import numpy as np
import pytest
import torch
from torch.testing import assert_close

from nnue.kernels import reference
from nnue.kernels.shapes import AdamW, RowSums, Trained, group_rows

RULE = AdamW(beta1=0.8, beta2=0.95, epsilon=1e-3, weight_decay=0.3)
LEARNING_RATE = 0.05


def settings(step):
    return torch.tensor([LEARNING_RATE, 1 / (1 - RULE.beta1**step), 1 / (1 - RULE.beta2**step), 0])


def pytorch_adamw(parameters):
    return torch.optim.AdamW(parameters, LEARNING_RATE, (RULE.beta1, RULE.beta2), RULE.epsilon, RULE.weight_decay)


def test_reference_rule_is_pytorchs():
    torch.manual_seed(0)
    theirs = torch.randn(9, 5, requires_grad=True)
    ours, state, optimizer = theirs.detach().clone(), torch.zeros(2, 9, 5), pytorch_adamw([theirs])
    for step in range(1, 6):
        theirs.grad = torch.randn(9, 5)
        reference.adamw(ours, state, theirs.grad, RULE, settings(step))
        optimizer.step()
    assert_close(ours, theirs.detach())


@pytest.mark.parametrize(("width", "dtype"), [(136, torch.int16), (8, torch.int32), (3, torch.int8)])
def test_fused_update_is_adamw_then_clip_merge_and_round(backend, width, dtype):
    rows, scale, low, high, device = 150, 64.0, -0.5, 0.4, backend.device
    shared_rows = np.concatenate([np.arange(100) % 3, np.full(50, -1)])
    own, shared = ((0.1 * torch.randn(count, width)).double().requires_grad_() for count in (rows, 3))
    optimizer = pytorch_adamw([own, shared])
    floats = [x.float().to(device) for p in (own, shared) for x in (p.detach(), torch.zeros(2, *p.shape))]
    tensor = Trained(*floats, group_rows(shared_rows, np.ones(rows, bool), device), scale, low, high)
    integers = torch.empty(rows, width, dtype=dtype, device=device)

    def offsets():
        return torch.cat([shared, torch.zeros(1, width)])[shared_rows]

    for step in range(1, 9):
        location = torch.randperm(rows).int().where(torch.rand(rows) < 0.6, -1)
        sums = 0.01 * (torch.randn(rows, width) + torch.linspace(-1, 1, width))
        optimizer.zero_grad()
        ((own + offsets()) * scale).backward(sums[location].double() * (location >= 0)[:, None])
        optimizer.step()
        with torch.no_grad():
            shared.clamp_(low, high)
            own.clamp_(low - offsets(), high - offsets())
        gradient = RowSums(sums.to(device), location.to(device))
        backend.kernels.update(tensor, gradient, RULE, settings(step).to(device), integers)

    merged = (own + offsets()).detach()
    assert (merged > high - 1e-6).any() and (merged < low + 1e-6).any()
    assert_close(tensor.own.cpu().double(), own.detach(), rtol=1e-4, atol=1e-5)
    assert_close(tensor.shared.cpu().double(), shared.detach(), rtol=1e-4, atol=1e-5)
    its_offsets = torch.cat([tensor.shared.cpu(), torch.zeros(1, width)])[shared_rows]
    assert torch.equal(integers.cpu(), ((tensor.own.cpu() + its_offsets) * scale).round().to(dtype))
