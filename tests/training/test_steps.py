"""The fused step, against the exact evaluator and against autograd."""

import pytest
import torch

from nnue.features.batch import as_boards
from nnue.kernels import cuda, reference
from nnue.model import sparse_linear
from nnue.model.presets import PRESETS, preset
from nnue.training.steps.autograd import AutogradStep
from nnue.training.steps.fused import FusedStep
from nnue.training.steps.streams import Replayed
from tests.support.nets import narrowed, network_of, random_net
from tests.support.steps import FULL_LOSS, make_step, predict, settings, spread

SMALL = preset("stockfish-small")


def fused_step(network, backend, **keys):
    return make_step(FusedStep, network, backend.device, backend.use_cuda, backend.kernels, **keys)


def plain_step(network, device, **keys):
    return make_step(AutogradStep, network, device, False, reference.sum_rows, **keys)


def relative_error(actual, expected):
    return float((actual.cpu() - expected.cpu()).norm() / expected.norm())


@pytest.mark.parametrize("name", PRESETS)
def test_forward_pass_gives_the_evaluators_integers(backend, sample_records, name):
    description = preset(name) if backend.name == "cuda" else narrowed(name)
    net, records = random_net(description), spread(sample_records, 200)
    step, expected = fused_step(network_of(net), backend), net.evaluate(records)
    features = step.expand(as_boards(records))
    assert len(set(expected.positional)) > 150
    for psqt, positional, _ in [predict(step, features), step.network(features)[0]]:
        assert psqt.tolist() == expected.psqt.tolist()
        assert positional.tolist() == expected.positional.tolist()


@pytest.mark.parametrize(
    ("name", "factorized"),
    [("small", True), ("small", False), ("12", True), ("14.1", True), ("15", True), ("19", True)],
)
def test_gradients_are_autograds(backend, sample_records, name, factorized):
    """After one step, Adam's first moment is a multiple of the clipped gradient."""
    on_gpu, keys = backend.name == "cuda", FULL_LOSS | {"optimizer.max_gradient_norm": 1e-3}
    network = network_of(random_net(preset(name) if on_gpu else narrowed(name)), factorized=factorized)
    boards = as_boards(spread(sample_records, 5000 if on_gpu else 400))[None].to(backend.device)
    fused, plain = fused_step(network, backend, **keys), plain_step(network, backend.device, **keys)
    losses = [float(step(boards, settings(step))) for step in (fused, plain)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-4)
    squares = 0
    for key, parameter in network.quantization.named_parameters():
        if parameter.numel():
            means = [step.optimizer.state_of(key)[0] for step in (fused, plain)]
            assert relative_error(*means) < (1e-4 if not backend.use_cuda else 1e-3 if "dense" in key else 5e-3), key
            squares += means[0].square().sum()
    assert float(squares.sqrt()) == pytest.approx(0.1 * 1e-3, rel=2e-3)


def test_cards_without_bfloat16_get_exact_gradients(backend, sample_records, monkeypatch):
    monkeypatch.setattr(backend.kernels, "gradient_type", lambda device: torch.float32)
    network, boards = network_of(random_net(narrowed("small"))), as_boards(spread(sample_records, 400))[None]
    steps = fused_step(network, backend), plain_step(network, backend.device)
    for step in steps:
        step(boards.to(backend.device), settings(step))
    for key in ("halfka_v2_hm_weight.own", "halfka_v2_hm_psqt.shared"):
        assert relative_error(*(step.optimizer.state_of(key)[0] for step in steps)) < 1e-4


@pytest.mark.parametrize("optimizer", ["adamw", "rangerlite", "schedulefree"])
def test_integer_copy_stays_what_export_gives(backend, sample_records, optimizer):
    keys = {"optimizer.name": optimizer, "optimizer.learning_rate": 0.05}
    keys |= {"optimizer.lookahead_steps": 2} if optimizer == "rangerlite" else {}
    step = fused_step(network_of(random_net(narrowed("small"))), backend, **keys)
    before = {name: tensor.clone() for name, tensor in step.integers().items()}
    step(as_boards(spread(sample_records, 300)).view(3, 100, -1).to(backend.device), settings(step, 3))
    with step.with_result():
        result = step.integers()["dense1_weight"].clone()
    assert torch.equal(result, step.integers()["dense1_weight"]) == (optimizer == "adamw")
    for name, exported in step.network.quantization.export().items():
        assert torch.equal(step.integers()[name], exported), name
        assert not torch.equal(before[name], exported), name


def test_each_group_has_its_own_decay(backend, sample_records):
    """With a huge epsilon the gradient moves nothing."""
    decays = {"weight_decay": 0.1, "transformer_decay": 0.2, "dense_decay": 0.3, "shared_dense_decay": 0.4}
    keys = {f"optimizer.{key}": value for key, value in (decays | {"learning_rate": 0.5, "epsilon": 1}).items()}
    network = network_of(random_net(narrowed("small")))
    for parameter in network.parameters():
        parameter.data.fill_(0.5)
    step = fused_step(network, backend, **keys)
    step(as_boards(spread(sample_records, 50))[None].to(backend.device), settings(step))
    found = {
        name: round(2 - 4 * float(p.data.median()), 2)
        for name, p in step.network.quantization.named_parameters()
        if p.numel()
    }
    weights = {
        "halfka_v2_hm_weight": 0.2,
        "halfka_v2_hm_psqt": 0.2,
        "dense0_weight": 0.3,
        "dense1_weight": 0.3,
        "dense2_weight": 0.3,
    }
    assert found == {name: weights.get(name.split(".")[0], 0.1) for name in found} | {"dense0_weight.shared": 0.4}


def test_rangerlite_divides_its_decay_by_the_root_of_the_mean_running_square(sample_records):
    keys = {"optimizer.name": "rangerlite", "optimizer.weight_decay": 1e-4, "optimizer.max_gradient_norm": 0.01}
    step = plain_step(network_of(random_net(narrowed("small"))), torch.device("cpu"), **keys)
    steps = settings(step, 4)
    step(as_boards(spread(sample_records, 300)).view(3, 100, -1), steps[:3])
    squares = torch.cat(
        [step.optimizer.state_of(key)[1].flatten() for key, _ in step.network.quantization.named_parameters()]
    )
    expected = (0.999 * squares.double().mean() / (1 - 0.999**4)) ** -0.5  # after a fourth step, with no gradient
    assert float(step.optimizer.with_norm(steps[3], [])[1]) == pytest.approx(float(expected), rel=1e-4)


def test_without_rounding_the_tuned_sparse_layer_gives_the_references_gradients(sample_records, device):
    torch.manual_seed(0)
    device, network = torch.device(device), network_of(random_net(SMALL), quantization_aware=False)
    for parameter in network.parameters():
        parameter.data += 0.002 * torch.randn(parameter.shape)
    steps = [make_step(AutogradStep, network, device, False, f) for f in (sparse_linear.sum_rows, reference.sum_rows)]
    for step in steps:
        step(as_boards(spread(sample_records, 500))[None].to(device), settings(step))
    for key, parameter in network.quantization.named_parameters():
        assert not parameter.numel() or relative_error(*(step.optimizer.state_of(key)[0] for step in steps)) < 5e-3


@pytest.mark.gpu
@pytest.mark.parametrize(("name", "optimizer"), [("15.1", "adamw"), ("19", "rangerlite"), ("12", "schedulefree")])
def test_replayed_graph_gives_the_same_bits(sample_records, name, optimizer):
    keys = FULL_LOSS | {
        "optimizer.name": optimizer,
        "optimizer.max_gradient_norm": 0.01,
        "optimizer.weight_decay": 1e-6,
    }
    device, network = torch.device("cuda", 0), network_of(random_net(preset(name)))
    eager, recorded = (make_step(FusedStep, network, device, True, cuda, **keys) for _ in range(2))
    boards, steps = as_boards(spread(sample_records, 38 * 16384)).view(38, 16384, -1).to(device), settings(eager, 38)
    one_by_one = [float(eager(boards[step, None], steps[step, None])) for step in range(38)]
    assert Replayed(recorded)(boards, steps).tolist() == one_by_one
    for key, parameter in eager.network.named_parameters():
        assert torch.equal(recorded.network.get_parameter(key), parameter), key
