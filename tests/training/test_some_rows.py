"""Updates that tell a batch's rows from the others: the lazy optimizers, and AdamW where it puts rows off."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from nnue.board.record import RECORD
from nnue.features.batch import as_boards
from nnue.features.walk import walk
from nnue.kernels import reference
from nnue.training.stages import read_config
from nnue.training.steps import fused
from nnue.training.steps.autograd import AutogradStep
from tests.support.custom import config_of, lively_network
from tests.support.runs import before_each_call, curve, summary, tiny
from tests.support.steps import make_step, settings, spread

STEADY = {"schedule.decay": "constant", "optimizer.learning_rate": 0.02}


def batches(records, device):
    return as_boards(spread(records, 60)).view(3, 20, -1).to(device)


@pytest.mark.parametrize(("name", "theirs"), [("lazyadam", torch.optim.SparseAdam), ("sgd", torch.optim.SGD)])
def test_the_lazy_rules_are_pytorchs(sample_records, name, theirs):
    keys = STEADY | {"optimizer.name": name} | ({"optimizer.epsilon": 1e-15} if name == "lazyadam" else {})
    step = make_step(
        AutogradStep, lively_network(config_of("plain")), torch.device("cpu"), False, reference.sum_rows, **keys
    )
    table = step.network.quantization["pieces_weight"].own
    copy, found = table.detach().double().requires_grad_(), []
    optimizer = theirs([copy], 0.02, **{"eps": 1e-15} if name == "lazyadam" else {})
    table.register_hook(found.append)
    for boards, each in zip(batches(sample_records, "cpu"), settings(step, 3), strict=True):
        step(boards[None], each[None])
        rows = step.expand(boards).indices.unique()[1:].long()
        copy.grad = torch.sparse_coo_tensor(rows[None], found[-1][rows].double(), copy.shape, check_invariants=True)
        optimizer.step()
    assert_close(table, copy.float(), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", ["lazyadam", "sgd"])
@pytest.mark.parametrize("net", ["plain", "functions"])
def test_the_kernels_move_a_batchs_rows_alone(backend, sample_records, net, name):
    network, boards = lively_network(config_of(net)), batches(sample_records, backend.device)
    keys = (
        STEADY
        | {"optimizer.name": name, "optimizer.weight_decay": 0.5}
        | ({"optimizer.epsilon": 1e-3} if name != "sgd" else {})
    )
    step = make_step(fused.FusedStep, network, backend.device, backend.use_cuda, backend.kernels, **keys)
    plain = make_step(AutogradStep, network, backend.device, False, reference.sum_rows, **keys)
    for each in (step, plain):
        each(boards[:2], settings(each, 2))
    for found, expected in zip(step.network.parameters(), plain.network.parameters(), strict=True):
        assert_close(found, expected, rtol=0, atol=2e-3)
    for key, exported in step.network.quantization.export().items():
        assert torch.equal(step.integers()[key], exported), key

    before, after = (each.quantization["pieces_weight"].own.cpu() for each in (network, step.network))
    rows = [step.expand(each).indices.unique()[1:].cpu() for each in boards[:2]]
    moved = (before != after).any(dim=1).nonzero()[:, 0].tolist()
    assert moved == [row for row in torch.cat(rows).unique().tolist() if row < len(before)]
    assert int(step.optimizer.rows_moved) == int(plain.optimizer.rows_moved) == sum(map(len, rows))


@pytest.mark.parametrize("backend", ["emulated", pytest.param("cuda", marks=pytest.mark.gpu)], indirect=True)
def test_postponing_the_absent_rows_changes_no_bit(backend, sample_records, monkeypatch):
    """The threats have a shared part and a clip, so they can't be postponed."""
    network, states, boards = lively_network(config_of("functions")), [], batches(sample_records, backend.device)
    network.quantization["pairs_weight"].limits = network.quantization["threats_weight"].limits = -0.1, 0.1
    network.quantization.clip()
    keys = {"learning_rate": 0.02, "weight_decay": 0.1, "max_gradient_norm": 0.01, "tensors.pieces_weight.beta1": 0.5}
    keys = {f"optimizer.{key}": value for key, value in keys.items()} | {"run.positions": 100_000}
    for least, steps_at_once in [(1 << 30, 6), (0, 6), (0, 4)]:
        monkeypatch.setattr(fused, "_LEAST_POSTPONING_WEIGHTS", least)
        step = make_step(fused.FusedStep, network, backend.device, True, backend.kernels, **keys)
        for each in zip(
            boards.view(6, 10, -1).split(steps_at_once), settings(step, 6).split(steps_at_once), strict=True
        ):
            step(*each)
        states.append({**step.network.state_dict(), **step.optimizer.state_dict(), **step.integers()})
    assert step._postponing(10) == ["pieces_weight", "pairs_weight"]
    assert_close(states[1], states[2], rtol=0, atol=0)
    assert_close(states[1], states[0], rtol=0, atol=0)


def test_a_lazy_run_learns_and_logs_its_rows(command, device):
    calls = []
    with before_each_call(lambda _, call: calls.append(call.boards.cpu().numpy())):
        assert "rows a step" in command(*tiny("run", "--optimizer.name", "lazyadam", "--run.device", device))
    inputs = read_config("tiny.yaml").description.inputs
    rows = [len(np.unique(walk(each.view(RECORD)[:, 0], inputs)[0])) - 1 for each in calls[-1]]
    assert curve("run", "train/rows_moved")[40] == pytest.approx(np.mean(rows))
    assert summary("run")["validation_loss"] < summary("run")["validation_loss_start"]
