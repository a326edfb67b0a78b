"""A custom net's file, as its layout gives it."""

from collections.abc import Iterator
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import BinaryIO

import numpy as np

from nnue.errors import UserError, blamed
from nnue.files import look_alike
from nnue.model.description import Description
from nnue.model.layout import READY_LAYOUTS, Field, Layout
from nnue.model.operations import FLOAT
from nnue.model.tensors import Parts, Quantized, require_fit
from nnue.netfile.integer_net import IntegerNet


def _encode(net: IntegerNet, field: Field) -> np.ndarray:
    """In the tensor's order of axes."""
    spec, values = net.description.tensors[field.tensor], net.tensors[field.tensor]
    if field.dtype == FLOAT and (spec.dtype != FLOAT or field.part != "merged"):
        parts = spec.floats(values, net.parts.get(field.tensor), split=field.part != "merged")
        values = parts.shared if field.part == "shared" else parts.own
    if field.dtype == FLOAT:
        values = values * np.float32(field.scale)
    elif spec.dtype == FLOAT:
        values = spec.quantize(values, field.scale)
    require_fit(field.tensor, values, field.dtype)
    return values.astype(field.dtype)


def _decode(name: str, spec: Quantized, stored: dict[str, tuple[Field, np.ndarray]]) -> tuple[np.ndarray, Parts | None]:
    """From a tensor's fields, by part."""
    field, values = next(iter(stored.values()))
    if FLOAT not in (field.dtype, spec.dtype):
        require_fit(name, values, spec.dtype)
        return np.ascontiguousarray(values, spec.dtype), None
    floats = {part: np.ascontiguousarray(array / each.scale, np.float32) for part, (each, array) in stored.items()}
    parts = Parts(floats["merged"], floats["merged"][:0]) if "merged" in floats else Parts(**floats)
    return spec.stored(name, parts), parts


def as_stored(net: IntegerNet) -> IntegerNet:
    """The net that its file holds, which differs where a layout keeps a float tensor as integers."""
    specs, layout = net.description.tensors, net.description.layout
    narrowed = [
        field for field in (layout.fields if layout else ()) if specs[field.tensor].dtype == FLOAT != field.dtype
    ]
    changed = {
        each.tensor: _decode(each.tensor, specs[each.tensor], {"merged": (each, _encode(net, each))})[0]
        for each in narrowed
    }
    return replace(
        net,
        tensors=net.tensors | changed,
        parts={name: each for name, each in net.parts.items() if name not in changed},
    )


def requantized(net: IntegerNet, wanted: Description) -> IntegerNet:
    """The net in another description with the same tensors, by way of its floats."""
    tensors, parts = {}, {}
    for name, spec in wanted.tensors.items():
        own = net.description.tensors[name]
        kept = np.array_equal(own.shared_rows, spec.shared_rows)  # type: ignore[arg-type]
        parts[name] = own.floats(net.tensors[name], net.parts.get(name), split=kept)
        tensors[name] = spec.stored(name, parts[name])
    return as_stored(IntegerNet(wanted, tensors, net.comment, parts))


def write_custom(net: IntegerNet, file: BinaryIO) -> None:
    layout, tensors = net.description.layout, net.description.tensors
    assert layout

    def pad_to(offset: int) -> None:
        file.write((bytes.fromhex(layout.filler) * (offset - file.tell()))[: offset - file.tell()])

    file.write(bytes.fromhex(layout.header))
    for field, offset, _ in layout.places(tensors):
        pad_to(offset)
        file.write(np.ascontiguousarray(_encode(net, field).transpose(field.axes)).data)
    pad_to(layout.size(tensors))


def _candidates(description: Description, guess: bool) -> Iterator[tuple[str, Layout]]:
    assert description.layout
    yield "its layout", description.layout
    if guess:
        yield from ((f"bullet's {name}.bin", make(description.tensors)) for name, make in READY_LAYOUTS.items())


def _find_layout(path: Path, description: Description, guess: bool) -> Layout:
    """By the file's size. The padding at its end may be missing."""
    size, tensors, sizes = path.stat().st_size, description.tensors, dict[int, str]()
    for name, layout in _candidates(description, guess):
        if size in (layout.size(tensors), layout.places(tensors)[-1].end):
            return layout
        sizes.setdefault(layout.size(tensors), name)
    with path.open("rb") as file:
        cause = look_alike(file.read(64)) if size < min(sizes) else None
    if size == 4 * sum(prod(spec.shape) for spec in tensors.values()):
        cause = "it would be a raw.bin without the shared parts, which bullet leaves out unless they are saved too"
    expected = ", or ".join(f"{size:,} in {name}" for size, name in sizes.items())
    hint = cause or "is it complete, and for this net?"
    raise UserError(f"the file has {size:,} bytes, but this net takes {expected}; {hint}")


def read_custom(path: Path, description: Description, guess: bool) -> IntegerNet:
    """With `guess`, the file may also have one of bullet's layouts."""
    with blamed(path), path.open("rb") as file:
        layout = _find_layout(path, description, guess)
        if (header := file.read(len(layout.header) // 2).hex()) != layout.header:
            raise UserError(f"the file starts with {header:.64}, but its layout's header is {layout.header:.64}")
        stored: dict[str, dict[str, tuple[Field, np.ndarray]]] = {name: {} for name in description.tensors}
        for field, offset, shape in layout.places(description.tensors):
            file.seek(offset)
            array = np.fromfile(file, field.dtype, prod(shape)).reshape(shape)
            stored[field.tensor][field.part] = field, array.transpose(np.argsort(field.axes))
        decoded = {name: _decode(name, spec, stored[name]) for name, spec in description.tensors.items()}
    parts = {name: each for name, (_, each) in decoded.items() if each}
    return IntegerNet(description, {name: values for name, (values, _) in decoded.items()}, parts=parts)
