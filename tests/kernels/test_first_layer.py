import pytest
import torch

from nnue.kernels.shapes import NO_PRODUCT, PAIRS, SQUARE, Activation, clamped_type


def relative_error(actual, expected):
    return float((actual.cpu().double() - expected).norm() / expected.norm())


@pytest.mark.parametrize(
    ("positions", "width", "outputs", "activation", "dtype"),
    [
        (1, 32, 16, Activation(127, PAIRS, 7), torch.int8),
        (333, 288, 16, Activation(127, PAIRS, 7), torch.int8),
        (150, 64, 32, Activation(255, PAIRS, 9), torch.int8),
        (150, 96, 8, Activation(127, NO_PRODUCT, 0), torch.int8),
        (150, 256, 1, Activation(255, SQUARE, 0), torch.int16),
        (150, 10, 3, Activation(255, PAIRS, 8), torch.int8),
        (150, 2, 5, Activation(4064, NO_PRODUCT, 5), torch.int32),
        (70, 20, 130, Activation(362, SQUARE, 6), torch.float32),
    ],
)
def test_against_autograd_in_float64(backend, positions, width, outputs, activation, dtype):
    (ceiling, product, shift), penalty = activation, 3.0
    sums = torch.randint(-80, ceiling + 80, (2 * positions, width)).double().requires_grad_()
    weight = torch.randint(-128, 128, (5, outputs, width * (2 - (product == PAIRS)))).double().requires_grad_()
    bucket = torch.tensor([0, 0, 0, 1, 3, 4])[torch.randint(6, (positions,))]  # one is long and one is empty
    upstream = torch.randn(positions, outputs)

    clamped = sums.where((sums > 0) & (sums < ceiling), sums.detach().clamp(0, ceiling))
    smooth = (
        clamped[:, : width // 2] * clamped[:, width // 2 :]
        if product == PAIRS
        else clamped ** (1 + (product == SQUARE))
    ) / 2**shift
    inputs = torch.cat((smooth.detach().floor() + (smooth - smooth.detach())).chunk(2), dim=1)
    expected = torch.einsum("poi,pi->po", weight[bucket], inputs)
    to_sums, to_weight = torch.autograd.grad((expected * upstream).sum() + penalty * inputs.sum(), [sums, weight])

    kernels, device = backend.kernels, backend.device
    buckets = kernels.group_by_bucket(bucket.to(device), 5)
    arguments = (
        clamped.detach().to(device, clamped_type(ceiling)),
        weight.detach().to(device, dtype),
        buckets,
        activation,
    )
    assert torch.equal(kernels.first_layer_forward(*arguments).cpu().double(), expected)

    gradient = torch.full((2 * positions, width + 8), 7, dtype=kernels.gradient_type(device), device=device)
    weight_gradient = kernels.first_layer_backward(*arguments, upstream.to(device), gradient, penalty)()
    assert relative_error(weight_gradient, to_weight.flatten(1)) < 1e-6
    assert relative_error(gradient[:, :width], to_sums) < (3e-3 if gradient.dtype == torch.bfloat16 else 1e-6)
    assert (gradient[:, width:] == 7).all()


@pytest.mark.parametrize(("positions", "buckets"), [(1, 1), (31, 8), (5000, 8), (3001, 256)])
def test_group_by_bucket_is_a_stable_sort(backend, positions, buckets):
    bucket = torch.randint(buckets, (positions,)).tolist()
    grouped = backend.kernels.group_by_bucket(torch.tensor(bucket, device=backend.device), buckets)
    assert grouped.order.tolist() == sorted(range(positions), key=bucket.__getitem__)
    assert grouped.starts.tolist() == [sum(each < start for each in bucket) for start in range(buckets + 1)]
