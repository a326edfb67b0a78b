"""The fused step of custom nets, against the exact evaluator and against autograd."""

import numpy as np
import pytest
import torch

from nnue.features.batch import as_boards
from nnue.kernels import cuda, reference
from nnue.netfile.checkpoint import export_network
from nnue.training.steps.autograd import AutogradStep
from nnue.training.steps.fused import FusedStep
from nnue.training.steps.streams import Replayed
from tests.support.custom import EXAMPLES, FOLDER, LADDER, ODD, config_of, lively_network
from tests.support.steps import make_step, predict, settings, spread

LOSS = {"loss.name": "sigmoid", "loss.wdl": 0.3, "loss.scale": 300.0, "loss.sparsity": 0.02}


def steps(network, backend, **keys):
    fused = make_step(FusedStep, network, backend.device, backend.use_cuda, backend.kernels, **keys)
    return fused, make_step(AutogradStep, network, backend.device, False, reference.sum_rows, **keys)


def check_step(backend, records, name, **keys):
    network = lively_network(config_of(name))
    keys = LOSS | keys | ({"loss.cross_entropy": 0.05} if network.description.outcome else {})
    (fused, plain), boards = steps(network, backend, **keys), as_boards(records).to(backend.device)
    net = export_network(network, b"")
    expected = net.evaluate(records)
    assert len(set(expected.positional)) > 50
    for step in (fused, plain):
        psqt, positional, _ = predict(step, step.expand(boards))
        assert psqt.tolist() == expected.psqt.tolist()
        assert np.abs(positional.cpu().numpy() - expected.positional).max() <= net.description.has_floats

    losses = [float(step(boards[None], settings(step))) for step in (fused, plain)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-4)
    for key, parameter in network.quantization.named_parameters():
        if parameter.numel():  # after one step, Adam's first moment is a multiple of the gradient
            actual, wanted = (step.optimizer.state_of(key)[0] for step in (fused, plain))
            assert (actual - wanted).norm() < (5e-3 if backend.use_cuda else 5e-4) * wanted.norm(), key
    for key, exported in fused.network.quantization.export().items():
        assert torch.equal(fused.integers()[key], exported), key


@pytest.mark.parametrize("name", ODD)
def test_values_are_the_evaluators_and_gradients_autograds(backend, sample_records, name):
    check_step(backend, spread(sample_records, 300), name)


@pytest.mark.parametrize("backend", [pytest.param("cuda", marks=pytest.mark.gpu)], indirect=True)
@pytest.mark.parametrize("name", [*LADDER, *EXAMPLES])
def test_the_same_for_shipped_nets(backend, sample_records, name):
    check_step(backend, spread(sample_records, 2000), name)


def users_loss(name):
    return {"loss.function": f"{FOLDER}/functions.py:{'loss_of_logits' if name == 'wdl' else 'loss'}"}


@pytest.mark.parametrize("name", ["plain", "wdl", "large"])
def test_a_users_loss_trains_as_the_same_one_built_in(backend, sample_records, name):
    network = lively_network(config_of(name))
    boards = as_boards(spread(sample_records, 300)).to(backend.device)
    own, _ = steps(network, backend, **LOSS, **users_loss(name))
    built_in, _ = steps(network, backend, **LOSS, **{"loss.cross_entropy": 0.05} if name == "wdl" else {})
    assert float(own(boards[None], settings(own))) == pytest.approx(float(built_in(boards[None], settings(own))), 1e-5)
    for key, parameter in network.quantization.named_parameters():
        if parameter.numel():
            actual, wanted = (step.optimizer.state_of(key)[0] for step in (own, built_in))
            assert (actual - wanted).norm() < 2e-3 * wanted.norm(), key


def test_a_users_loss_reaches_the_psqt(backend, sample_records):
    check_step(backend, spread(sample_records, 300), "stockfish-small", **users_loss("stockfish-small"))


def test_the_sparsity_term_is_the_mean_of_the_activations(backend, sample_records):
    """With no weights above them, a CReLU accumulator's bias has the gradient: its live share over the width."""
    network, records = lively_network(config_of("wdl")), spread(sample_records, 300)
    network.quantization["hidden_weight"].own.data.zero_()
    step, _ = steps(network, backend, **{"loss.sparsity": 0.5})
    boards = as_boards(records).to(backend.device)
    sums = export_network(network, b"").exact.accumulators(step.expand(boards).indices.cpu().numpy())
    step(boards[None], settings(step))
    gradient = 10 * step.optimizer.state_of("accumulator_bias.own")[0, 0]
    assert gradient.tolist() == pytest.approx(0.5 * ((sums > 0) & (sums < 255)).mean(axis=(0, 1)) / 16, rel=5e-3)


def test_a_tensor_has_its_own_betas_and_decay(backend, sample_records):
    """It moves as it would if they were everyone's, and the others as if they were no one's."""
    own = {"beta1": 0.5, "beta2": 0.9, "decay": 0.5}
    general = {"optimizer.beta1": 0.5, "optimizer.beta2": 0.9, "optimizer.weight_decay": 0.5}
    particular = {f"optimizer.tensors.output_weight.{key}": value for key, value in own.items()}
    network, boards = lively_network(config_of("plain")), as_boards(spread(sample_records, 300)).to(backend.device)
    found = []
    for keys in (particular, general, {}):
        step, _ = steps(network, backend, **keys, **{"optimizer.max_gradient_norm": 1e-3})
        step(boards[None], settings(step))
        names = "output_weight.own", "pieces_weight.own"
        found.append(
            [
                torch.cat([step.optimizer.state_of(key), step.network.quantization.get_parameter(key)[None]])
                for key in names
            ]
        )
    assert [[torch.equal(*pair) for pair in zip(found[0], other, strict=True)] for other in found[1:]] == [
        [True, False],
        [False, True],
    ]


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("name", "is_users"),
    [
        *((name, False) for name in ("simple-256", "every-activation", "large", "functions")),
        *((name, True) for name in ("wdl", "large")),
    ],
)
def test_replayed_graph_gives_the_same_bits(sample_records, name, is_users):
    device, network = torch.device("cuda", 0), lively_network(config_of(name))
    keys = LOSS | {"optimizer.name": "ranger"} | (users_loss(name) if is_users else {})
    eager, recorded = (make_step(FusedStep, network, device, True, cuda, **keys) for _ in range(2))
    boards, each = as_boards(spread(sample_records, 14 * 16384)).view(14, 16384, -1).to(device), settings(eager, 14)
    one_by_one = [float(eager(boards[step, None], each[step, None])) for step in range(14)]
    assert Replayed(recorded)(boards, each).tolist() == one_by_one
    for key, parameter in eager.network.named_parameters():
        assert torch.equal(recorded.network.get_parameter(key), parameter), key
