"""A description's head as the header that `kernels/cuda/upper_layers.cu` includes."""

from collections.abc import Mapping
from typing import NamedTuple

from nnue.kernels.cuda.launch import round_up
from nnue.kernels.cuda.upper_layers import Program
from nnue.model.description import Description
from nnue.model.operations import Dense, Operation

LOSS = "loss"


class CudaHead(NamedTuple):
    program: Program
    tensors: list[str]
    """The kernel's last parameters: every tensor of the head but the first layer's weights."""
    columns: dict[str, slice]
    """Where the loss and each tensor's gradient lie among the kernel's sums."""


def _macro(name: str, lines: list[str]) -> str:
    return " \\\n    ".join([f"#define {name}", *lines])


def cuda_head(description: Description, loss_constants: Mapping[str, float]) -> CudaHead:
    first, *later = description.layers
    tensors = [first.bias, *(name for layer in later for name in (layer.weight, layer.bias))]
    sizes = {name: description.tensors[name].matrix_shape[1] for name in tensors}
    columns, end = {}, 0
    for name, size in {LOSS: 1, **sizes}.items():
        columns[name], end = slice(end, end + size), round_up(end + size, 4)

    def construct(node: Operation) -> str:
        if not isinstance(node, Dense):
            return f"{node.cuda}{{}}"
        names = [node.bias] if node is first else [node.weight, node.bias]
        pointers = [f"{name} + bucket * {sizes[name]}" for name in names]
        pointers += [f"sums + {columns[name].start}" for name in names]
        kind = f"FirstDense<{node.outputs}>" if node is first else f"Dense<{node.outputs}, {node.source.size}>"
        return f"{kind}{{{', '.join(pointers)}}}"

    values: dict[Operation, str] = {node: f"v{number}" for number, node in enumerate(description.operations)}
    values |= {description.transformer: "products", description.head: "positional"}
    forward, backward = [], []
    for node in description.operations[1:]:
        value, inputs = values[node], ", ".join(values[source] for source in node.inputs)
        forward.append(f"const auto {value}_op = {construct(node)}; auto {value} = {value}_op.forward({inputs});")
        backward.append(f"{value}_op.backward({value}, {inputs});")

    integers = {
        "OUTPUTS": first.outputs,
        "BUCKETS": description.inputs.buckets,
        "HAS_PSQT": int(description.psqt_scale > 0),
        "SUMS": end,
    }
    floats = {"UNITS_PER_RAW": 1 / description.raw_per_unit, **loss_constants}
    types = {"int8": "Int8", "int32": "int"}
    parameters = [f"const {types[description.tensors[name].dtype]}* __restrict__ {name}" for name in tensors]
    header = [
        *(f"constexpr int {name} = {value};" for name, value in integers.items()),
        *(f"constexpr float {name} = {float(value)!r}f;" for name, value in floats.items()),
        _macro("TENSORS", [", ".join(parameters)]),
        _macro("FORWARD", forward),
        _macro("BACKWARD", backward[::-1]),
    ]
    shapes = ((first.outputs, 0), *((layer.outputs, layer.source.size) for layer in later))
    return CudaHead(Program("\n".join(header), end, shapes), tensors, columns)
