"""From a config's `export` section to a layout. One that would lose or change any of the net is refused."""

from collections.abc import Mapping
from dataclasses import replace
from math import isclose

from nnue.errors import UserError, require, require_within, suggestion
from nnue.model.config import ExportConfig, FieldConfig
from nnue.model.description import Description
from nnue.model.layout import READY_LAYOUTS, Field, Layout
from nnue.model.operations import FLOAT
from nnue.model.tensors import Quantized


def _field(key: str, config: FieldConfig, tensors: Mapping[str, Quantized]) -> Field:
    name = config.tensor.strip().lower()
    if name not in tensors:
        raise UserError(f"{key}.tensor: the net has no tensor {config.tensor!r}; {suggestion(name, tensors)}")
    require_within(config, key, scale=(1e-9, 1e9), align=(1, 1 << 20))
    spec, axes = tensors[name], [axis.strip().lower() for axis in config.axes]
    dtype = config.type or (spec.dtype if config.part == "merged" else FLOAT)
    if config.part != "merged":
        require(spec.shared_shape[0] > 0, f"{key}.part", config.part, f"merged, as {name} has no shared part")
        require(dtype == FLOAT, f"{key}.type", dtype, f"float32 for the {config.part} part")
    scale = config.scale or (1 if dtype == FLOAT else spec.scale)
    if FLOAT not in (dtype, spec.dtype) and not isclose(scale, spec.scale):
        raise UserError(
            f"{key}.scale is {scale:.10g}, but the net computes with {name} at {spec.scale:.10g}; set the scale under "
            "model, so that training rounds as the file does"
        )
    if spec.dtype == FLOAT != dtype and not config.scale:
        raise UserError(f"{key}.scale is missing: {name} is a float, and is to be stored as {dtype}")
    is_order = not axes or sorted(axes) == sorted(spec.axes)
    require(is_order, f"{key}.axes", config.axes, f"an order of {', '.join(spec.axes)}")
    return Field(name, config.part, dtype, scale, tuple(map(spec.axes.index, axes or spec.axes)), config.align)


def _listed(config: ExportConfig, tensors: Mapping[str, Quantized]) -> Layout:
    fields = [_field(f"export.fields.{number}", each, tensors) for number, each in enumerate(config.fields, 1)]
    for name in tensors:
        parts = sorted(field.part for field in fields if field.tensor == name)
        if not parts:
            raise UserError(f"export.fields leaves out {name}, which is trained; add it")
        if parts not in (["merged"], ["own", "shared"]):
            raise UserError(f"export.fields has {name} as {' and '.join(parts)}; give it once, or as own and shared")
    return Layout(tuple(fields))


def with_export(description: Description, config: ExportConfig) -> Description:
    tensors = description.tensors
    layout = _listed(config, tensors) if config.fields else READY_LAYOUTS[config.layout](tensors)
    try:
        header = bytes.fromhex(config.header.lower().replace("0x", "").replace(",", " ")).hex()
    except ValueError as error:
        raise UserError(
            f"export.header is {config.header!r}; it must be bytes in hexadecimal, as in 4e 4e 01"
        ) from error
    roundings = dict.fromkeys(tensors, config.rounding)
    roundings |= {
        field.tensor: each.rounding for field, each in zip(layout.fields, config.fields, strict=False) if each.rounding
    }
    return replace(
        description,
        layout=replace(layout, header=header, align=config.align or layout.align),
        truncated=tuple(name for name, rounding in roundings.items() if rounding == "truncate"),
    )
