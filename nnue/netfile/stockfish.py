"""Stockfish's `.nnue` files. One list of fields, derived from the description, serves reading and writing."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from nnue.errors import UserError
from nnue.files import look_alike
from nnue.model.description import ACCUMULATOR_BIAS, Description
from nnue.model.operations import Dense, Transformer, in_order
from nnue.model.presets import PRESETS, preset, preset_name
from nnue.netfile import leb128
from nnue.netfile.integer_net import IntegerNet
from nnue.netfile.releases import RELEASES

_FEATURE_HASHES = {
    "halfkp": 0x5D69D5B8,
    "halfka_v2": 0x5F234CB8,
    "halfka_v2_hm": 0x7F234CB8,
    "threats18": 0x8F234CB8,
    "threats19": 0x2E6B9D04,
    "pawn_pairs": 0x86F2B1DD,
}
_JOINED_SETS = "stockfish-18"  # hashes its first set only, and has one block for both sets' PSQT
_LEB128_MARK = b"COMPRESSED_LEB128"
_ROW_ALIGNMENT = 32  # a dense layer's rows are padded to a multiple of this
_WORD = 0xFFFFFFFF


class Word(NamedTuple):
    name: str
    value: int


class Values(NamedTuple):
    name: str
    arrays: list[np.ndarray]  # one after the other
    compressed: bool = False
    padding: int = 0  # bytes after each row


def _rotate(word: int, left: int) -> int:
    return (word << left | word >> 32 - left) & _WORD


def _hashes(name: str) -> tuple[int, int]:
    """The transformer's and a stack's. They describe shapes only, so no feature set need be tabulated for them."""
    sets, first, head, *_ = PRESETS[name]
    assert isinstance(first.source, Transformer)
    features = 0
    for each in sets[:1] if name == _JOINED_SETS else sets:
        features = _rotate(features, 1) ^ _FEATURE_HASHES[each]
    stack = 0xEC42E90D ^ 2 * first.source.width
    for outputs in (node.outputs for node in in_order(head(first)) if isinstance(node, Dense)):
        activation = 0x538D24C7 if outputs > 1 else 0
        stack = (0xCC03DAE4 + outputs ^ _rotate(stack, 31)) + activation & _WORD
    return features ^ 2 * first.source.width, stack


def _signature(name: str) -> bytes:
    """A file's first eight bytes."""
    transformer, stack = _hashes(name)
    return _word(RELEASES[name].version) + _word(transformer ^ stack)


def _fields(description: Description, tensors: dict[str, np.ndarray]) -> Iterator[Word | Values]:
    """All that follows the comment."""
    transformer_hash, stack_hash = _hashes(description.name)
    yield Word("the transformer's hash", transformer_hash)
    weights, psqt = [[name] for name in description.weight_names], [[name] for name in description.psqt_names]
    if description.name == _JOINED_SETS:
        blocks = [*weights, description.psqt_names]
    else:
        blocks = [block for both in zip_longest(weights, psqt) for block in both if block]
    for names in [[ACCUMULATOR_BIAS], *blocks]:
        compressed = RELEASES[description.name].compressed and tensors[names[0]].itemsize > 1
        yield Values(" and ".join(names), [tensors[name] for name in names], compressed)
    for bucket in range(description.inputs.buckets):
        yield Word(f"the hash of stack {bucket}", stack_hash)
        for layer in description.layers:
            yield Values(layer.bias, [tensors[layer.bias][bucket : bucket + 1]])
            yield Values(layer.weight, [tensors[layer.weight][bucket]], padding=-layer.source.size % _ROW_ALIGNMENT)


def _word(value: int) -> bytes:
    return value.to_bytes(4, "little")


def write_stockfish(net: IntegerNet, file: BinaryIO) -> None:
    file.write(_signature(net.description.name) + _word(len(net.comment)) + net.comment)
    for field in _fields(net.description, net.tensors):
        if isinstance(field, Word):
            file.write(_word(field.value))
        elif field.compressed:
            data = leb128.encode(np.concatenate(field.arrays))
            file.write(_LEB128_MARK + _word(len(data)))
            file.write(data.data)
        else:
            file.write(np.pad(field.arrays[0], ((0, 0), (0, field.padding))).data)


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
            data, fault = np.frombuffer(self.take(size, field.name), np.uint8), 0
            for array in field.arrays:
                used, whole = leb128.decode(data[fault:], array)
                fault += used
                if not whole:
                    break
            if not whole or fault < size:
                numbers = f"{sum(array.size for array in field.arrays)} {array.dtype} numbers"
                raise self.damaged(offset + fault, f"{field.name} should be {numbers} in {size} bytes")
        else:
            (array,) = field.arrays
            rows, width = array.shape
            raw = self.take(rows * (width * array.itemsize + field.padding), field.name)
            array[:] = np.frombuffer(raw, array.dtype).reshape(rows, -1)[:, :width]


def _foreign(path: Path, start: bytes) -> UserError:
    if not start:
        return UserError(f"{path}: the file is empty; is the download complete?")
    if cause := look_alike(start):
        return UserError(f"{path}: not a net: {cause}")
    version, found = (int.from_bytes(start[at : at + 4], "little") for at in (0, 4))
    fitting = [name for name in PRESETS if RELEASES[name].version == version]
    if not fitting:
        expected = " or ".join(sorted({f"{release.version:08X}" for release in RELEASES.values()}))
        problem = f"at byte 0 a Stockfish net has the version {expected}, not {version:08X}"
        return UserError(f"{path}: not a checkpoint, nor a net: {problem}; for another engine's net, name its --config")
    expected = ", ".join(f"{_signature(name)[:3:-1].hex().upper()} ({name})" for name in fitting)
    return UserError(f"{path}: the net is of no released Stockfish: at byte 4 its hash is {found:08X}, not {expected}")


def _tell_15_from_15_1(path: Path, net: IntegerNet, release: str | None) -> IntegerNet:
    """They have the same hashes and size. Where 15.1 has its second layer's last 15 inputs, 15 has padding."""
    name = net.description.layers[1].weight
    second = net.tensors[name]
    if second.any():
        is_15 = not second[:, :, 15:].any()
    elif release and preset_name(release, "--release") in ("stockfish-15", "stockfish-15.1"):
        is_15 = preset_name(release) == "stockfish-15"
    else:
        raise UserError(f"{path}: the net fits both Stockfish 15 and 15.1; say which with --release")
    if is_15:
        return IntegerNet(preset("stockfish-15"), net.tensors | {name: second[:, :, :15].copy()}, net.comment)
    return net


def is_stockfish(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(8) in map(_signature, PRESETS)


def read_stockfish(path: Path, release: str | None = None) -> IntegerNet:
    """`release` counts only where the content can't tell 15 from 15.1."""
    with path.open("rb") as file:
        start, reader = file.read(64), _Reader(path, file)
        fitting = [name for name in PRESETS if start.startswith(_signature(name))]
        if not fitting:
            raise _foreign(path, start)
        file.seek(8)
        comment, description = reader.take(reader.word("the comment's length"), "the comment"), preset(fitting[-1])
        tensors = {name: np.empty(spec.shape, spec.dtype) for name, spec in description.tensors.items()}
        for field in _fields(description, tensors):
            reader.read(field)
        if file.tell() < reader.size:
            raise reader.damaged(file.tell(), f"it should end here, but {reader.size - file.tell()} bytes follow")
    net = IntegerNet(description, tensors, comment)
    return _tell_15_from_15_1(path, net, release) if len(fitting) > 1 else net
