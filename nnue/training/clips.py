"""Each tensor's largest value in training. One that its type or its file couldn't hold is refused before any step."""

import numpy as np

from nnue.errors import UserError, require, require_unset, suggestion
from nnue.model.description import weight_name
from nnue.model.operations import FLOAT
from nnue.training.config import Config


def _chosen(config: Config) -> dict[str, tuple[float, str]]:
    """With the key that set each. The later settings are the more particular."""
    description, model, optimizer = config.description, config.model, config.optimizer
    for name, own in optimizer.tensors.items():
        key = f"optimizer.tensors.{name}"
        if name not in description.tensors:
            raise UserError(f"{key}: the net has no such tensor; {suggestion(name, description.tensors)}")
        has_part = own.shared_decay is None or description.tensors[name].shared_shape[0] > 0
        require(has_part, f"{key}.shared_decay", own.shared_decay, f"left out, as {name} has no shared part")
    settings = [
        (name, optimizer.clip, "optimizer.clip") for name in description.tensors.keys() - description.psqt_names
    ]
    for features, block in zip(description.inputs.sets, model.inputs.values(), strict=False):
        settings.append((weight_name(features), block.clip, f"model.inputs.{features.name}.clip"))
    for layer in description.layers[:-1]:
        if layer.weight_type == "int8" and model.hidden_limit < 128:
            settings.append((layer.weight, model.hidden_limit / layer.weight_scale, "model.hidden_limit"))
    settings += [(name, own.clip, f"optimizer.tensors.{name}.clip") for name, own in optimizer.tensors.items()]
    return {name: (clip, key) for name, clip, key in settings if clip is not None}


def _require_room(name: str, limits: tuple[float, float], scale: float, dtype: str, culprit: str) -> None:
    if dtype == FLOAT:
        return
    room, (low, high) = np.iinfo(dtype), limits
    if not room.min - 0.5 < low * scale <= high * scale < room.max + 0.5:
        raise UserError(
            f"{culprit}: {name} may reach {high:.4g}, which times its scale of {scale:.10g} doesn't fit {dtype}; set "
            f"optimizer.tensors.{name}.clip to {np.floor(1000 * room.max / scale) / 1000:g} or less, or widen the type"
        )


def _require_effects(config: Config) -> None:
    """Of the settings that are about tensors which a net may lack."""
    description, optimizer = config.description, config.optimizer
    tensors = description.tensors
    for name in sorted(optimizer.frozen_names - tensors.keys()):
        raise UserError(f"optimizer.frozen: the net has no tensor {name!r}; {suggestion(name, tensors)}")
    require(len(optimizer.frozen_names) < len(tensors), "optimizer.frozen", optimizer.frozen, "less than the whole net")
    if not any(spec.shared_shape[0] for spec in tensors.values()):
        require_unset(config.model, "model", ["factorizer"], "for a net with no shared part")
    if not (config.model.factorizer and any(layer.shared for layer in description.layers)):
        require_unset(optimizer, "optimizer", ["shared_dense_decay"], "where no dense layer has a shared part")
    if not any(layer.weight_type == "int8" for layer in description.layers[:-1]):
        require_unset(config.model, "model", ["hidden_limit"], "for a net with no hidden layer of int8")


def clips(config: Config) -> dict[str, float]:
    _require_effects(config)
    description, chosen = config.description, _chosen(config)
    tensors, largest = description.tensors, {name: clip for name, (clip, _) in chosen.items()}
    for name in (name for name in tensors if name in chosen):
        clip, key = chosen[name]
        _require_room(name, (-clip, clip), tensors[name].scale, tensors[name].dtype, key)
    for number, field in enumerate(description.layout.fields if description.layout else (), 1):
        limits = tensors[field.tensor].limits(largest.get(field.tensor, np.inf))
        _require_room(field.tensor, limits, field.scale, field.dtype, f"export.fields.{number}")
    return largest
