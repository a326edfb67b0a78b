"""From a config to a net's description. One that can't be is refused, naming the key or the function."""

from collections import Counter
from functools import reduce
from operator import add

from nnue.errors import UserError, blamed, require, require_unset, suggestion
from nnue.model.config import CUSTOM, AccumulatorConfig, ExportConfig, LayerConfig, ModelConfig
from nnue.model.custom_inputs import custom_inputs
from nnue.model.custom_layout import with_export
from nnue.model.description import Description
from nnue.model.elementwise import LossDrawWin
from nnue.model.head import Vector
from nnue.model.operations import Dense, Operation, Transformer, in_order
from nnue.model.presets import PIECE_VALUES, preset
from nnue.user_code import UserFunction

MOST_OPERATIONS, MOST_WEIGHTS = 1000, 1 << 30
_LARGEST_FACTOR = 4095  # the product of two is exact in float32
_RAW_PER_UNIT_WITH_PSQT = 16


def _transformer(config: AccumulatorConfig) -> Transformer:
    key, activation = "model.accumulator", config.activation
    require(config.width % 2 == 0, f"{key}.width", config.width, "even")
    if activation == "relu":
        require_unset(config, key, ["ceiling"], "with relu")
        return Transformer(config.width, config.scale, 32767, "none", config.shift)
    ceiling = config.ceiling or config.scale
    if activation == "crelu":
        return Transformer(config.width, config.scale, ceiling, "none", config.shift)
    limit = f"at most {_LARGEST_FACTOR} for {activation}"
    require(ceiling <= _LARGEST_FACTOR, f"{key}.{'ceiling' if config.ceiling else 'scale'}", ceiling, limit)
    return Transformer(
        config.width, config.scale, ceiling, "square" if activation == "screlu" else "pairs", config.shift
    )


def _layer(name: str, config: LayerConfig, before: Vector, earlier: dict[str, Vector]) -> Vector:
    key = f"model.layers.{name}"
    if config.activation != "gated":
        require_unset(config, key, ["gate"], "unless the activation is gated")

    def named(setting: str, names: list[str]) -> list[Vector]:
        for other in names:
            if other.lower() not in earlier:
                hint = suggestion(other, earlier) if earlier else "this is the first"
                raise UserError(f"{key}.{setting}: there is no earlier layer called {other!r}; {hint}")
        return [earlier[other.lower()] for other in names]

    (first, *others), added = named("input", config.input) or [before], named("add", config.add)
    with blamed(key):
        arithmetic = config.type, config.scale, config.bias_type, config.divisor, config.input_scale
        sums = first.concat(*others).dense(name, config.outputs, *arithmetic, config.bucketed, config.shared)
        activated = sums.activate(config.activation, config.shift, config.gate)
    with blamed(f"{key}.add"):
        return reduce(add, added, activated)


def _listed_head(layers: dict[str, LayerConfig], start: Vector) -> Vector:
    earlier, output = dict[str, Vector](), start
    for name, config in layers.items():
        earlier[name] = output = _layer(name, config, output, earlier)
    used = {node.name for node in in_order(output.node) if isinstance(node, Dense)}
    for name in layers.keys() - used:
        raise UserError(f"model.layers.{name}: no later layer reads it; name it in an input or add, or remove it")
    return output


def _check_head(head: Vector, transformer: Transformer) -> None:
    nodes = in_order(head.node)
    readers: list[Operation] = [node for node in nodes if transformer in node.inputs]
    if len(readers) != 1 or not isinstance(readers[0], Dense):
        raise UserError("one dense layer must read the accumulators, and nothing else may; slice a wider one")
    if len(head) != 1:
        raise UserError(f"it gives {len(head)} values, but an evaluation is 1; end with outputs: 1, or 3 and wdl")
    if len(nodes) > MOST_OPERATIONS:
        raise UserError(f"the head has {len(nodes)} operations, and the limit is {MOST_OPERATIONS}")
    if sum(isinstance(node, LossDrawWin) for node in nodes) > 1:
        raise UserError("a head may use wdl once")


def _head(config: ModelConfig) -> Vector:
    transformer = _transformer(config.accumulator)
    with blamed("model.accumulator.shift"):
        start = Vector(transformer, transformer.output_scale)
    if config.head:
        require_unset(config, "model", ["layers"], "with model.head")
        function = UserFunction("model.head", config.head)
        head, culprit = function(start), function.label
        if not isinstance(head, Vector):
            raise UserError(f"{culprit} returns {head!r:.40}; it must return the last layer's vector")
    elif config.layers:
        head, culprit = _listed_head(config.layers, start), f"model.layers.{list(config.layers)[-1]}"
    else:
        raise UserError("a custom net needs model.layers, or model.head; the configs simple-256 and others show how")
    with blamed(culprit):
        _check_head(head, transformer)
    return head


def describe(config: ModelConfig, export: ExportConfig) -> Description:
    if not config.is_custom:
        description = preset(config.net)
        require_unset(export, "export", vars(export), f"for {description.name}, whose file is Stockfish's")
        return description
    raw_per_unit = _RAW_PER_UNIT_WITH_PSQT if config.psqt else 1
    head, inputs = _head(config).to_integer(config.eval_scale * raw_per_unit).node, custom_inputs(config)
    psqt_scale = config.eval_scale * raw_per_unit * config.psqt
    description = Description(CUSTOM, inputs, head, psqt_scale, PIECE_VALUES, raw_per_unit, False, config.eval_scale)
    names = [features.name for features in inputs.sets] + [layer.name for layer in description.layers]
    name, uses = Counter(names).most_common(1)[0]
    if uses > 1:
        raise UserError(f"model: {uses} inputs or layers are called {name}; each needs its own name")
    for name, spec in description.tensors.items():
        if spec.matrix_shape[0] * spec.matrix_shape[1] > MOST_WEIGHTS:
            raise UserError(f"model: {name} would be {spec.shape}, and the limit is {MOST_WEIGHTS:,} weights")
    return with_export(description, export)
