"""The fused step, against the exact evaluator and against autograd."""

import copy

import pytest
import torch

from nnue.features.batch import Expander, as_boards
from nnue.kernels import reference
from nnue.model import sparse_linear
from nnue.model.presets import PRESET_NAMES, preset
from nnue.training.config import Config, LossConfig, OptimizerConfig
from nnue.training.loss import WinRateLoss
from nnue.training.optimizer import Optimizer
from nnue.training.schedule import step_settings
from nnue.training.steps.autograd import AutogradStep
from nnue.training.steps.fused import FusedStep
from nnue.training.steps.streams import Replayed
from tests.support.nets import network_of, random_net

CONFIG = Config(loss=LossConfig(start_lambda=0.7), optimizer=OptimizerConfig(learning_rate=0.2))


def make_step(kind, network, device, use_cuda, kernels):
    network = copy.deepcopy(network).to(device)
    optimizer = Optimizer(network.quantization, CONFIG.optimizer)
    loss = WinRateLoss(CONFIG.loss, network.description.raw_per_unit)
    return kind(network, optimizer, loss, Expander(network.description.inputs, device, use_cuda), kernels)


def fused_step(network, backend):
    return make_step(FusedStep, network, backend.device, backend.use_cuda, backend.kernels)


def settings(step, device, steps=1):
    return torch.tensor([step_settings(CONFIG, step + n) for n in range(steps)], device=device)


def spread(records, count, offset=0):
    quiet = records[abs(records["score"]) < 2000]
    return quiet[offset :: len(quiet) // count][:count].copy()


def relative_error(actual, expected):
    return float((actual.cpu() - expected.cpu()).norm() / expected.norm())


@pytest.mark.parametrize("name", PRESET_NAMES)
def test_forward_pass_gives_the_evaluators_integers(backend, sample_records, name):
    net, records = random_net(preset(name)), spread(sample_records, 200)
    step, expected = fused_step(network_of(net), backend), net.evaluate(records)
    batch = step.expand(as_boards(records))
    assert len(set(expected.positional)) > 190
    for psqt, positional in [step.predict(batch), step.network(batch)]:
        assert psqt.tolist() == expected.psqt.tolist()
        assert positional.tolist() == expected.positional.tolist()


@pytest.mark.parametrize("factorized", [True, False])
def test_gradients_are_autograds(backend, sample_records, factorized):
    """After one step, Adam's first moment is a multiple of the gradient."""
    network = network_of(random_net(preset("stockfish-small")), factorized=factorized)
    count = 5000 if backend.name == "cuda" else 700
    boards, device = as_boards(spread(sample_records, count)), backend.device
    fused, plain = fused_step(network, backend), make_step(AutogradStep, network, device, False, reference.sum_rows)
    losses = [float(step(boards[None].to(device), settings(0, device))) for step in (fused, plain)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-4)
    for name, state in plain.optimizer.named_buffers():
        if state.numel():
            narrow = backend.use_cuda and not name.startswith("dense")
            assert state[0].norm() > 0
            assert relative_error(fused.optimizer.get_buffer(name)[0], state[0]) < (4e-3 if narrow else 1e-4), name


def test_integer_copy_stays_what_export_gives(backend, sample_records):
    step = fused_step(network_of(random_net(preset("stockfish-small"))), backend)
    before = {name: tensor.clone() for name, tensor in step.integers.items()}
    step(as_boards(spread(sample_records, 300)).view(3, 100, -1).to(backend.device), settings(50, backend.device, 3))
    for name, exported in step.network.quantization.export().items():
        assert torch.equal(step.integers[name], exported), name
        assert not torch.equal(before[name], exported), name


def test_without_rounding_the_tuned_sparse_layer_gives_the_references_gradients(sample_records, device):
    device = torch.device(device)
    network = network_of(random_net(preset("stockfish-small")), quantization_aware=False)
    with torch.no_grad():
        for parameter in network.parameters():
            parameter += 0.002 * torch.randn(parameter.shape, generator=torch.Generator().manual_seed(0))
    steps = [make_step(AutogradStep, network, device, False, f) for f in (sparse_linear.sum_rows, reference.sum_rows)]
    for step in steps:
        step(as_boards(spread(sample_records, 500))[None], settings(0, device))
    for tuned, plain in zip(*(step.optimizer.buffers() for step in steps), strict=True):
        assert not plain.numel() or relative_error(tuned[0], plain[0]) < 5e-3


@pytest.mark.gpu
def test_replayed_graph_gives_the_same_bits(sample_records):
    from nnue.kernels import cuda

    device, network = torch.device("cuda", 0), network_of(random_net(preset("stockfish-15.1")))
    eager, recorded = (make_step(FusedStep, network, device, True, cuda) for _ in range(2))
    boards = as_boards(spread(sample_records, 14 * 16384)).view(14, 16384, -1).to(device)
    one_by_one = [float(eager(boards[step, None], settings(step, device))) for step in range(14)]
    assert Replayed(recorded, 4)(boards, settings(0, device, 14)).tolist() == one_by_one
    for name, parameter in eager.network.named_parameters():
        assert torch.equal(recorded.network.get_parameter(name), parameter), name
