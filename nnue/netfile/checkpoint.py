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
from nnue.features.pieces import PieceFeatures
from nnue.files import write_atomically
from nnue.model.description import Description
from nnue.model.network import Network
from nnue.model.operations import Operation
from nnue.netfile.integer_net import IntegerNet

FORMAT_VERSION = 1
_NETWORK = "network."  # its prefix in the state of a training run
_CLASSES: dict[str, Any] = {
    kind.__name__: kind for kind in (Description, Inputs, PieceFeatures, *Operation.__subclasses__())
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


def net_entry(network: Network, comment: bytes) -> dict[str, Any]:
    """What a checkpoint holds under the key `nnue`."""
    objects: dict[Any, dict[str, Any]] = {}
    _flatten(network.description, objects)
    return {
        "format_version": FORMAT_VERSION,
        "description": list(objects.values()),
        "factorized": network.factorized,
        "comment": comment.decode("latin-1"),
    }


def write_checkpoint(checkpoint: Mapping[str, Any], path: Path) -> None:
    with write_atomically(path) as file:
        try:
            torch.save(checkpoint, file)
        except RuntimeError as error:  # PyTorch reports a failed write again, as this, when it closes the archive
            raise error.__context__ if isinstance(error.__context__, OSError) else error from None


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Tensors are mapped from the file, not read, until they are used."""
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except pickle.UnpicklingError as error:
        raise UserError(f"{path}: not a checkpoint of this trainer: it holds pickled code, or is damaged") from error
    except (RuntimeError, OSError, ValueError, KeyError, EOFError) as error:
        raise UserError(f"{path}: the checkpoint is damaged or cut off") from error
    if not isinstance(checkpoint, dict) or "nnue" not in checkpoint:
        raise UserError(f"{path}: not a checkpoint of this trainer")
    if (version := checkpoint["nnue"]["format_version"]) > FORMAT_VERSION:
        raise UserError(
            f"{path}: the checkpoint has format {version}; upgrade nnue, which reads up to {FORMAT_VERSION}"
        )
    return checkpoint


def checkpoint_network(checkpoint: Mapping[str, Any]) -> Network:
    entry = checkpoint["nnue"]
    network = Network(_restore_description(entry["description"]), entry["factorized"])
    state = {key.removeprefix(_NETWORK): x for key, x in checkpoint["state_dict"].items() if key.startswith(_NETWORK)}
    network.load_state_dict(state)
    return network


def export_network(network: Network, comment: bytes) -> IntegerNet:
    tensors = {name: tensor.cpu().numpy() for name, tensor in network.quantization.export().items()}
    return IntegerNet(network.description, tensors, comment)


def read_net(path: Path) -> IntegerNet:
    checkpoint = read_checkpoint(path)
    network = checkpoint_network(checkpoint)
    try:
        return export_network(network, checkpoint["nnue"]["comment"].encode("latin-1"))
    except UserError as error:
        raise UserError(f"{path}: {error}") from error


def write_net(net: IntegerNet, path: Path) -> None:
    """A checkpoint of weights alone, to start a run from."""
    network = Network(net.description)
    network.quantization.load_integers(net.tensors)
    write_checkpoint({"nnue": net_entry(network, net.comment), "state_dict": network.state_dict(prefix=_NETWORK)}, path)
