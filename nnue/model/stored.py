"""A description as JSON, with its tables, so that opening a net imports and runs nothing of the user's."""

import base64
import json
import zlib
from dataclasses import fields
from math import prod
from typing import Any

import numpy as np

from nnue.errors import UserError
from nnue.features.counts import CountTable
from nnue.features.inputs import Inputs
from nnue.features.pairs import PawnPairFeatures, ThreatFeatures
from nnue.features.pieces import PieceFeatures
from nnue.model.description import Description
from nnue.model.elementwise import Elementwise
from nnue.model.layout import Field, Layout
from nnue.model.operations import Operation

FORMAT_VERSION = 3
"""Of checkpoints, and of the description beside a net."""

_FEATURES = (Inputs, CountTable, PieceFeatures, ThreatFeatures, PawnPairFeatures)
_CLASSES: dict[str, Any] = {
    kind.__name__: kind
    for kind in (Description, Layout, Field, *_FEATURES, *Operation.__subclasses__(), *Elementwise.__subclasses__())
}


def _entries(description: Description, with_words: bool) -> list[dict[str, Any]]:
    """Each object once, after those it refers to."""
    entries: list[dict[str, Any]] = []
    numbers: dict[object, int] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            packed = zlib.compress(value.astype("<i4").tobytes(), level=1)
            return {"shape": value.shape, "int32": base64.b64encode(packed).decode()}
        if isinstance(value, tuple):
            return [plain(item) for item in value]
        if type(value).__name__ not in _CLASSES:
            return value
        if value not in numbers:
            named = {
                each.name: plain(getattr(value, each.name)) for each in fields(value) if each.compare or with_words
            }
            numbers[value] = len(entries)
            entries.append({"class": type(value).__name__, **named})
        return {"object": numbers[value]}

    plain((*description.operations, description))  # in order, so that the recursion stays shallow
    return entries


def _restore(value: Any, objects: list[Any]) -> Any:
    if isinstance(value, list):
        return tuple(_restore(item, objects) for item in value)
    if isinstance(value, dict) and "int32" in value:
        data = zlib.decompressobj().decompress(base64.b64decode(value["int32"]), 4 * prod(value["shape"]) + 1)
        return np.frombuffer(data, "<i4").reshape(value["shape"]).copy()
    return objects[value["object"]] if isinstance(value, dict) else value


def require_readable(version: int) -> None:
    if version > FORMAT_VERSION:
        raise UserError(f"it has format {version}; upgrade nnue, which reads up to {FORMAT_VERSION}")


def to_json(description: Description) -> str:
    lines = ",\n".join(map(json.dumps, _entries(description, with_words=True)))
    return f'{{"format_version": {FORMAT_VERSION}, "objects": [\n{lines}\n]}}\n'


def from_json(text: str) -> Description:
    try:
        stored, objects = json.loads(text), list[Any]()
        require_readable(stored["format_version"])
        for entry in stored["objects"]:
            kind = _CLASSES[entry.pop("class")]
            objects.append(kind(**{name: _restore(value, objects) for name, value in entry.items()}))
        objects[-1].tensors  # noqa: B018
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, StopIteration, zlib.error) as error:
        raise UserError("the net's description is damaged") from error
    return objects[-1]


def is_same(first: Description, second: Description) -> bool:
    return _entries(first, with_words=False) == _entries(second, with_words=False)


def require_same_weights(saved: Description, wanted: Description, source: object) -> None:
    """The weights of the one must mean the same in the other: their scales, activations and files may differ."""
    if saved.name != wanted.name:
        raise UserError(f"{source} is a {saved.name} net, not a {wanted.name} net; set model.net, or use its config")
    shapes = [{name: spec.shape for name, spec in each.tensors.items()} for each in (saved, wanted)]
    for name in shapes[0] | shapes[1]:
        found, expected = (list(each[name]) if name in each else "missing" for each in shapes)
        if found != expected:
            raise UserError(f"{source} is another net: its {name} is {found}, and the config's is {expected}")
    if not all(map(np.array_equal, saved.inputs.tables, wanted.inputs.tables)):
        raise UserError(f"{source} is another net: its features or buckets are numbered otherwise than the config's")
