"""Checkpoints. They hold the resolved description, so opening one needs no flags and runs no pickled code."""

import pickle
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import torch

from nnue.errors import UserError
from nnue.features.inputs import Inputs
from nnue.features.pairs import PawnPairFeatures, ThreatFeatures
from nnue.features.pieces import PieceFeatures
from nnue.files import write_atomically
from nnue.model.description import Description
from nnue.model.network import Network
from nnue.model.operations import Operation
from nnue.netfile.integer_net import DEFAULT_COMMENT, IntegerNet
from nnue.netfile.nnue_pytorch import import_network, is_nnue_pytorch

FORMAT_VERSION = 1
_CLASSES: dict[str, Any] = {
    kind.__name__: kind
    for kind in (Description, Inputs, PieceFeatures, ThreatFeatures, PawnPairFeatures, *Operation.__subclasses__())
}


def _flatten(value: Any, objects: dict[Any, dict[str, Any]]) -> Any:
    """Plain data for `value`. Each object of a description joins `objects` once, after those it refers to."""
    if isinstance(value, np.ndarray):
        return torch.tensor(value)
    if isinstance(value, tuple):
        return [_flatten(item, objects) for item in value]
    if type(value).__name__ not in _CLASSES:
        return value
    if value not in objects:
        plain = {field.name: _flatten(getattr(value, field.name), objects) for field in fields(value)}
        objects[value] = {"class": type(value).__name__, "fields": plain}
    return {"object": list(objects).index(value)}


def _restore(value: Any, objects: list[Any]) -> Any:
    if isinstance(value, torch.Tensor):
        return value.numpy().copy()
    if isinstance(value, list):
        return tuple(_restore(item, objects) for item in value)
    return objects[value["object"]] if isinstance(value, dict) else value


def _restore_description(entries: list[dict[str, Any]]) -> Description:
    objects: list[Any] = []
    for entry in entries:
        arguments = {name: _restore(value, objects) for name, value in entry["fields"].items()}
        objects.append(_CLASSES[entry["class"]](**arguments))
    return objects[-1]


def net_entry(network: Network, weights: Mapping[str, torch.Tensor], comment: bytes) -> dict[str, Any]:
    """What a checkpoint holds under the key `nnue`. `weights` are the parameters to export, such as an average."""
    objects: dict[Any, dict[str, Any]] = {}
    _flatten(network.description, objects)
    return {
        "format_version": FORMAT_VERSION,
        "description": list(objects.values()),
        "factorized": network.factorized,
        "weights": dict(weights),
        "comment": comment.decode("latin-1"),
    }


def write_checkpoint(checkpoint: Mapping[str, Any], path: Path) -> None:
    with write_atomically(path) as file:
        try:
            torch.save(checkpoint, file)
        except RuntimeError as error:  # PyTorch reports a failed write again, as this, when it closes the archive
            raise error.__context__ if isinstance(error.__context__, OSError) else error from None


class _Inert(dict[Any, Any]):
    """Stands in for every class and function that a file's pickle names, so that none of them is imported or run."""

    def __init__(self, *_: object, **__: object) -> None:
        super().__init__()

    def __setstate__(self, state: object) -> None:
        pass


def _load(path: Path) -> Any:
    """Tensors are mapped from the file, not read, until they are used."""
    try:
        named = torch.serialization.get_unsafe_globals_in_checkpoint(path)
        stand_ins = [(type("Inert", (_Inert,), {}), name) for name in named]
        with torch.serialization.safe_globals(stand_ins):  # type: ignore[arg-type]
            return torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except pickle.UnpicklingError as error:
        raise UserError(f"{path}: the checkpoint can't be read without running pickled code, or is damaged") from error
    except (RuntimeError, OSError, ValueError, KeyError, EOFError, TypeError) as error:
        raise UserError(f"{path}: the checkpoint is damaged or cut off") from error


def _own(checkpoint: Any, path: Path) -> dict[str, Any]:
    entry = checkpoint.get("nnue") if isinstance(checkpoint, dict) else None
    if not isinstance(entry, dict) or "format_version" not in entry:
        raise UserError(f"{path}: not a checkpoint of this trainer, nor of nnue-pytorch")
    if (version := entry["format_version"]) > FORMAT_VERSION:
        raise UserError(
            f"{path}: the checkpoint has format {version}; upgrade nnue, which reads up to {FORMAT_VERSION}"
        )
    return checkpoint


def read_checkpoint(path: Path) -> dict[str, Any]:
    """One of our own."""
    return _own(_load(path), path)


def holds_weights_alone(path: Path) -> bool:
    """As a checkpoint that was converted from a net does."""
    checkpoint = _load(path)
    return isinstance(checkpoint, dict) and set(checkpoint) == {"nnue"}


def read_network(path: Path) -> tuple[Network, bytes]:
    """The floats that a checkpoint, ours or nnue-pytorch's, would export, and its net's comment."""
    checkpoint = _load(path)
    if is_nnue_pytorch(checkpoint):
        return import_network(checkpoint, path), DEFAULT_COMMENT
    entry = _own(checkpoint, path)["nnue"]
    try:
        network = Network(_restore_description(entry["description"]), entry["factorized"])
        network.quantization.load_state_dict(entry["weights"], assign=True)
        return network, entry["comment"].encode("latin-1")
    except (KeyError, IndexError, TypeError, ValueError, RuntimeError) as error:
        raise UserError(f"{path}: the checkpoint is damaged: its weights and its description don't fit") from error


def export_network(network: Network, comment: bytes) -> IntegerNet:
    tensors = {name: tensor.cpu().numpy() for name, tensor in network.quantization.export().items()}
    return IntegerNet(network.description, tensors, comment)


def read_net(path: Path) -> IntegerNet:
    network, comment = read_network(path)
    try:
        return export_network(network, comment)
    except UserError as error:
        raise UserError(f"{path}: {error}") from error


def write_net(net: IntegerNet, path: Path) -> None:
    """A checkpoint of weights alone, to start a run from."""
    network = Network(net.description)
    network.quantization.load_integers(net.tensors)
    write_checkpoint({"nnue": net_entry(network, network.quantization.state_dict(), net.comment)}, path)
