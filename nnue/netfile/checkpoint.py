"""Checkpoints. They hold the resolved description, so opening one needs no flags and runs no pickled code."""

import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nnue.errors import UserError, blamed
from nnue.files import write_atomically
from nnue.model.description import Description
from nnue.model.network import Network
from nnue.model.presets import preset
from nnue.model.stored import FORMAT_VERSION, from_json, require_readable, require_same_weights, to_json
from nnue.model.tensors import Parts
from nnue.netfile.custom import as_stored
from nnue.netfile.integer_net import DEFAULT_COMMENT, IntegerNet
from nnue.netfile.nnue_pytorch import import_network, is_nnue_pytorch


def net_entry(network: Network, weights: Mapping[str, torch.Tensor], comment: bytes) -> dict[str, Any]:
    """What a checkpoint holds under the key `nnue`. `weights` are the parameters to export, such as an average."""
    return {
        "format_version": FORMAT_VERSION,
        "description": to_json(network.columns.whole),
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
    with blamed(path):
        require_readable(entry["format_version"])
    return checkpoint


def read_checkpoint(path: Path) -> dict[str, Any]:
    """One of our own."""
    return _own(_load(path), path)


def holds_weights_alone(path: Path) -> bool:
    """As a checkpoint that was converted from a net does."""
    checkpoint = _load(path)
    return isinstance(checkpoint, dict) and set(checkpoint) == {"nnue"}


def holds_run(path: Path) -> bool:
    """Whether it is one of our own, with an optimizer."""
    checkpoint = _load(path)
    return isinstance(checkpoint, dict) and {"nnue", "progress"} <= checkpoint.keys()


def saved_description(checkpoint: Mapping[str, Any]) -> Description:
    entry = checkpoint["nnue"]
    if entry["format_version"] == 1:  # had Stockfish's nets only
        return preset(entry["description"][-1]["fields"]["name"])
    return from_json(entry["description"])


def read_network(path: Path, wanted: Description | None = None) -> tuple[Network, bytes]:
    """The floats that a checkpoint, ours or nnue-pytorch's, would export, and its net's comment.

    With `wanted`, they are given that description's scales and file.
    """
    checkpoint = _load(path)
    if is_nnue_pytorch(checkpoint):
        network, comment = import_network(checkpoint, path), DEFAULT_COMMENT
    else:
        entry = _own(checkpoint, path)["nnue"]
        try:
            with blamed(path):
                network = Network(saved_description(checkpoint), entry["factorized"])
            network.quantization.load_state_dict(entry["weights"], assign=True)
            comment = entry["comment"].encode("latin-1")
        except (KeyError, IndexError, TypeError, ValueError, RuntimeError) as error:
            raise UserError(f"{path}: the checkpoint is damaged: its weights and its description don't fit") from error
    if wanted is None:
        return network, comment
    require_same_weights(network.description, wanted, path)
    return network.described_as(wanted), comment


def export_network(network: Network, comment: bytes) -> IntegerNet:
    """It shares no memory with the network, which may map a checkpoint: Windows can't replace a mapped file."""

    def copied(tensor: Tensor) -> np.ndarray:
        return tensor.detach().to("cpu", copy=True).numpy()

    tensors = {name: tensor.cpu().numpy() for name, tensor in network.quantization.export().items()}
    parts = {
        name: Parts(*(copied(part).reshape(-1, *each.spec.shape[1:]) for part in (each.own, each.shared)))
        for name, each in network.quantization.weights()
        if network.description.layout
    }
    return as_stored(IntegerNet(network.description, tensors, comment, parts))


def read_net(path: Path, wanted: Description | None = None) -> IntegerNet:
    network, comment = read_network(path, wanted)
    with blamed(path):
        return export_network(network, comment)


def write_net(net: IntegerNet, path: Path) -> None:
    """A checkpoint of weights alone, to start a run from."""
    network = Network(net.description)
    network.quantization.load_integers(net.tensors, net.parts)
    write_checkpoint({"nnue": net_entry(network, network.quantization.state_dict(), net.comment)}, path)
