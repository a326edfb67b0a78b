"""A description's head as the header that `kernels/cuda/upper_layers.cu` includes."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from nnue.kernels.cuda.launch import round_up
from nnue.kernels.cuda.upper_layers import Program
from nnue.model.description import Description
from nnue.model.elementwise import ARGUMENTS, Elementwise
from nnue.model.operations import FLOAT, Dense, Operation, Slice, c_float

LOSS = "loss"

_TYPES = {"int8": "Int8", "int16": "short", "int32": "int", FLOAT: "float"}
# A thread holds every value of a position, in unrolled loops, and a layer's weights pass through shared memory.
_MOST_VALUES, _MOST_WEIGHTS, _MOST_WEIGHTS_OF_A_LAYER = 320, 16384, 8192


class CudaHead(NamedTuple):
    program: Program
    columns: dict[str, slice]
    """Where the loss and each tensor's gradient lie among the kernel's sums."""


def fits_one_kernel(description: Description) -> bool:
    weights = [layer.outputs * layer.source.size for layer in description.layers[1:]]
    widest = max(
        [description.layers[0].outputs, *(layer.outputs + layer.source.size for layer in description.layers[1:])]
    )
    return (
        widest <= _MOST_VALUES and sum(weights) <= _MOST_WEIGHTS and max(weights, default=0) <= _MOST_WEIGHTS_OF_A_LAYER
    )


def _macro(name: str, lines: list[str]) -> str:
    return " \\\n    ".join([f"#define {name}", *lines])


def _type(is_float: bool) -> str:
    return "float" if is_float else "int"


def _lambda(result: str, arguments: list[str], expression: str) -> str:
    parameters = ", ".join(f"{kind} {name}" for kind, name in zip(arguments, ARGUMENTS, strict=False))
    return f"[]({parameters}) -> {result} {{ return {expression}; }}"


def cuda_head(description: Description, loss_constants: Mapping[str, float]) -> CudaHead:
    """The kernel's last parameters are the description's `upper_names`."""
    (first, *later), specs = description.layers, description.tensors
    sizes = {name: specs[name].matrix_shape[1] for name in description.upper_names}
    columns, end = {}, 0
    for name, size in {LOSS: 1, **sizes}.items():
        columns[name], end = slice(end, end + size), round_up(end + size, 4)

    def construct(node: Operation) -> Iterator[str]:
        """The operation's function in `operations.cuh`, and then its arguments."""
        result = _type(node.is_float)
        if isinstance(node, Dense):
            names, sums = [node.bias] if node is first else [node.weight, node.bias], _type(node.weight_type == FLOAT)
            yield "first_dense" if node is first else f"dense<{node.outputs}, {sums}>"
            yield from (f"{name} + {'bucket' if node.bucketed else 0} * {sizes[name]}" for name in names)
            yield from (f"sums + {columns[name].start}" for name in names)
            yield from (_lambda(result, [sums, result], node.formula), c_float(1 / node.divisor))
        elif isinstance(node, Elementwise):
            arguments = [_type(source.is_float) for source in node.inputs]
            yield from ("elementwise", _lambda(result, arguments, node.formula))
            slopes = ", ".join(f"(float)({slope})" for slope in node.slopes)
            yield _lambda(f"Pack<float, {len(arguments)}>", arguments, f"{{{{{slopes}}}}}")
        else:
            yield f"Slice<{node.start}, {node.stop}>" if isinstance(node, Slice) else "Concatenation"

    values: dict[Operation, str] = {node: f"v{number}" for number, node in enumerate(description.operations)}
    values |= {description.transformer: "products", description.head: "positional"}
    forward, backward = [], []
    for node in description.operations[1:]:
        value, inputs = values[node], ", ".join(values[source] for source in node.inputs)
        function, *arguments = construct(node)
        forward.append(f"const auto {value}_op = {function}({', '.join(arguments)});")
        forward.append(f"auto {value} = {value}_op.forward({inputs});")
        backward.append(f"{value}_op.backward({value}, {inputs});")

    integers = {
        "OUTPUTS": first.outputs,
        "BUCKETS": description.inputs.buckets,
        "HAS_PSQT": int(description.psqt_scale > 0),
        "SUMS": end,
    }
    floats = {"UNITS_PER_RAW": 1 / description.raw_per_unit, **loss_constants}
    logits = [f"&{values[source]}" for source in description.outcome.inputs] if description.outcome else []
    header = [
        *(f"constexpr int {name} = {value};" for name, value in integers.items()),
        *(f"constexpr float {name} = {c_float(value)};" for name, value in floats.items()),
        f"using FirstSum = {_type(first.weight_type == FLOAT)};",
        _macro("TENSORS", [", ".join(f"const {_TYPES[specs[name].dtype]}* __restrict__ {name}" for name in sizes)]),
        _macro("FORWARD", forward),
        _macro("BACKWARD", backward[::-1]),
        *([_macro("LOGITS", [", ".join(logits)])] if logits else []),
    ]
    shapes = ((first.outputs, 0), *((layer.outputs, layer.source.size) for layer in later))
    return CudaHead(Program("\n".join(header), end, shapes), columns)
