"""Stockfish's `.nnue` files. One list of fields, derived from the description, serves reading and writing."""

from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from nnue.errors import UserError
from nnue.model.description import ACCUMULATOR_BIAS, Description, psqt_name, weight_name
from nnue.model.presets import PRESET_NAMES, preset
from nnue.netfile import leb128
from nnue.netfile.integer_net import IntegerNet

_VERSION = 0x7AF32F20
_FEATURE_HASHES = {"halfka_v2_hm": 0x7F234CB8}
_UNCOMPRESSED = ("stockfish-15.1",)
_LEB128_MARK = b"COMPRESSED_LEB128"
_ROW_ALIGNMENT = 32  # a dense layer's rows are padded to a multiple of this
_WORD = 0xFFFFFFFF


class Word(NamedTuple):
    name: str
    value: int


class Values(NamedTuple):
    name: str
    array: np.ndarray
    compressed: bool = False
    padding: int = 0  # bytes after each row


def _transformer_hash(description: Description) -> int:
    return _FEATURE_HASHES[description.inputs.sets[0].name] ^ 2 * description.transformer.width


def _stack_hash(description: Description) -> int:
    def add_layer(hashed: int, outputs: int) -> int:
        rotated = hashed >> 1 | hashed << 31 & _WORD
        activation = 0x538D24C7 if outputs > 1 else 0
        return (0xCC03DAE4 + outputs ^ rotated) + activation & _WORD

    start = 0xEC42E90D ^ 2 * description.transformer.width
    return reduce(add_layer, (layer.outputs for layer in description.layers), start)


def _signature(description: Description) -> bytes:
    """A file's first eight bytes. They describe shapes only."""
    return np.array([_VERSION, _transformer_hash(description) ^ _stack_hash(description)], "<u4").tobytes()


def _fields(description: Description, tensors: dict[str, np.ndarray]) -> Iterator[Word | Values]:
    """All that follows the comment."""
    yield Word("the transformer's hash", _transformer_hash(description))
    features = description.inputs.sets[0]
    for name in (ACCUMULATOR_BIAS, weight_name(features), psqt_name(features)):
        yield Values(name, tensors[name], compressed=description.name not in _UNCOMPRESSED)
    for bucket in range(description.inputs.buckets):
        yield Word(f"the hash of stack {bucket}", _stack_hash(description))
        for layer in description.layers:
            yield Values(layer.bias, tensors[layer.bias][bucket : bucket + 1])
            yield Values(layer.weight, tensors[layer.weight][bucket], padding=-layer.source.size % _ROW_ALIGNMENT)


def _word(value: int) -> bytes:
    return value.to_bytes(4, "little")


def write_stockfish(net: IntegerNet, file: BinaryIO) -> None:
    file.write(_signature(net.description) + _word(len(net.comment)) + net.comment)
    for field in _fields(net.description, net.tensors):
        if isinstance(field, Word):
            file.write(_word(field.value))
        elif field.compressed:
            data = leb128.encode(field.array)
            file.write(_LEB128_MARK + _word(len(data)))
            file.write(data.data)
        else:
            file.write(np.pad(field.array, ((0, 0), (0, field.padding))).data)


class _Reader:
    """Every size is checked against the file's before anything is read for it."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        self.path, self.file, self.size = path, file, path.stat().st_size

    def damaged(self, offset: int, problem: str) -> UserError:
        return UserError(f"{self.path}: the net is damaged at byte {offset}: {problem}")

    def take(self, size: int, name: str) -> bytes:
        offset = self.file.tell()
        if size > self.size - offset:
            raise UserError(
                f"{self.path}: the net is cut off: {name} at byte {offset} needs {size} bytes "
                f"and {self.size - offset} remain; is the download complete?"
            )
        return self.file.read(size)

    def word(self, name: str) -> int:
        return int.from_bytes(self.take(4, name), "little")

    def read(self, field: Word | Values) -> None:
        offset = self.file.tell()
        if isinstance(field, Word):
            if (found := self.word(field.name)) != field.value:
                raise self.damaged(offset, f"{field.name} should be {field.value:08X}, not {found:08X}")
        elif field.compressed:
            if self.take(len(_LEB128_MARK), field.name) != _LEB128_MARK:
                raise self.damaged(offset, f"{field.name} should start with {_LEB128_MARK.decode()}")
            size, offset = self.word(field.name), self.file.tell()
            fault = leb128.decode(np.frombuffer(self.take(size, field.name), np.uint8), field.array)
            if fault is not None:
                numbers = f"{field.array.size} {field.array.dtype} numbers"
                raise self.damaged(offset + fault, f"{field.name} should be {numbers} in {size} bytes")
        else:
            rows, width = field.array.shape
            data = self.take(rows * (width * field.array.itemsize + field.padding), field.name)
            field.array[:] = np.frombuffer(data, field.array.dtype).reshape(rows, -1)[:, :width]


def read_stockfish(path: Path) -> IntegerNet:
    with path.open("rb") as file:
        signature, reader = file.read(8), _Reader(path, file)
        description = next((found for found in map(preset, PRESET_NAMES) if _signature(found) == signature), None)
        if description is None:
            start = f"it starts with {signature.hex(' ')}" if signature else "the file is empty"
            raise UserError(f"{path}: not a checkpoint, nor a net for {', '.join(PRESET_NAMES)}: {start}")
        comment = reader.take(reader.word("the comment's length"), "the comment")
        tensors = {name: np.empty(spec.shape, spec.dtype) for name, spec in description.tensors.items()}
        for field in _fields(description, tensors):
            reader.read(field)
        if file.tell() < reader.size:
            raise reader.damaged(file.tell(), f"it should end here, but {reader.size - file.tell()} bytes follow")
    second = tensors[description.layers[1].weight]
    if description.name == "stockfish-15.1" and second.any() and not second[:, :, 15:].any():
        raise UserError(f"{path}: a net for Stockfish 15, which has the hashes of 15.1 but computes otherwise")
    return IntegerNet(description, tensors, comment)
