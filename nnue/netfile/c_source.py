"""A custom net's reference evaluator: `evaluator.c.in`, filled in from the description."""

import textwrap
from collections.abc import Iterable, Iterator
from math import prod
from pathlib import Path
from string import Template

import numpy as np

from nnue.features.counts import COUNTS, CountTable
from nnue.features.feature_set import NO_ROW, FeatureSet
from nnue.features.pairs import PairFeatures, ThreatFeatures
from nnue.features.pieces import PieceFeatures
from nnue.model.description import Description, psqt_name, weight_name
from nnue.model.layout import Placed
from nnue.model.operations import FLOAT
from nnue.model.tensors import Quantized
from nnue.netfile.c_head import head_statements

_TEMPLATE = Path(__file__).with_name("evaluator.c.in")
_FORMULAS = Path(__file__).parents[1] / "kernels" / "cuda" / "formulas.h"
_TYPES = {"int8": "int8_t", "int16": "int16_t", "int32": "int32_t", FLOAT: "float"}

Tables = dict[str, np.ndarray]
"""By name. They stand at the file's end, out of the reader's way, and each has a function that returns it."""


def formulas() -> str:
    return _FORMULAS.read_text(encoding="utf-8").strip()


def _indented(lines: Iterable[str]) -> str:
    return textwrap.indent("\n".join(lines), "    ")


def _dimensions(shape: tuple[int, ...]) -> str:
    return "".join(f"[{size}]" for size in shape)


def _look_up(name: str, table: CountTable, tables: Tables) -> str:
    """An expression in `board` and `perspective`."""
    tables[name], cell = table.values.ravel(), []
    for axis, count in enumerate(table.counts):
        tables[f"weights_of_{count}"], shape = COUNTS[count].ravel(), table.values.shape
        cell.append(f"{prod(shape[axis + 1 :])} * count(board, perspective, weights_of_{count}(), {shape[axis] - 1})")
    return f"{name}()[{' + '.join(cell)}]"


def _accumulate(features: FeatureSet, has_psqt: bool, tables: Tables) -> Iterator[str]:
    name, lines = features.name, features.table.reshape(-1, 64)
    least = np.where(lines == NO_ROW, features.rows, lines).min(axis=1, keepdims=True) % features.rows
    patterns, chosen = np.unique(np.where(lines == NO_ROW, NO_ROW, lines - least), axis=0, return_inverse=True)
    tables[f"lines_of_{name}"], tables[f"patterns_of_{name}"] = np.column_stack([chosen, least]), patterns
    if isinstance(features, PairFeatures):
        tables[f"views_of_{name}"] = features.views.ravel()
        kind = "threats" if isinstance(features, ThreatFeatures) else "pawn_pairs"
        detail = f"views_of_{name}()[64 * perspective + king_square(board, perspective)]"
    else:
        assert isinstance(features, PieceFeatures)
        kind, detail = (
            "pieces",
            _look_up(f"material_of_{name}", features.material, tables) if features.material else "0",
        )
    yield f"const Table table_of_{name} = {{lines_of_{name}(), patterns_of_{name}()}};"
    yield f"found = find_{kind}(board, perspective, table_of_{name}, {detail}, rows);"
    yield "while (found--) {"
    yield f"    for (int i = 0; i < NNUE_WIDTH; ++i) sums[i] += net->{weight_name(features)}[rows[found]][i];"
    if has_psqt:
        yield f"    for (int i = 0; i < NNUE_BUCKETS; ++i) psqt[i] += net->{psqt_name(features)}[rows[found]][i];"
    yield "}"


def _read(place: Placed, spec: Quantized, tables: Tables) -> str:
    """An expression for one element: a float, or the integer that the net computes with."""
    field, indices, guard = place.field, list(spec.axes), ""
    if field.part == "shared":
        assert spec.shared_rows is not None
        tables[f"shared_rows_of_{field.tensor}"] = spec.shared_rows
        indices[0] = f"shared_rows_of_{field.tensor}()[{indices[0]}]"
        guard = f"{indices[0]} < 0 ? 0 : " * bool(spec.shared_rows.min() == NO_ROW)
    index = " + ".join(f"{prod(place.shape[at + 1 :])} * {indices[axis]}" for at, axis in enumerate(field.axes))
    read = f"read_{field.dtype}(file + {place.offset}, {index})"
    if FLOAT in (field.dtype, spec.dtype) and field.scale != 1:
        read = f"(float)({read} / {float(field.scale)!r})"
    return f"({guard}{read})" if guard else read


def _load(description: Description, tables: Tables) -> Iterator[str]:
    layout = description.layout
    assert layout
    places = layout.places(description.tensors)
    yield f"if (size != NNUE_FILE_SIZE && size != {places[-1].end}) return 0;"
    if layout.header:
        tables["header"] = np.frombuffer(bytes.fromhex(layout.header), np.uint8)
        yield f"for (size_t i = 0; i < {len(tables['header'])}; ++i) if (file[i] != header()[i]) return 0;"
    for name, spec in description.tensors.items():
        own = [place for place in places if place.field.tensor == name]
        value = " + ".join(_read(place, spec, tables) for place in own)
        if spec.dtype != FLOAT == own[0].field.dtype:
            value = f"{'trunc' if spec.truncated else 'round'}((float)({value}) * {float(spec.scale)!r})"
        for depth, (axis, size) in enumerate(zip(spec.axes, spec.shape, strict=True)):
            yield "    " * depth + f"for (size_t {axis} = 0; {axis} < {size}; ++{axis})"
        yield "    " * len(spec.axes) + f"net->{name}{''.join(f'[{axis}]' for axis in spec.axes)} = {value};"


def _signature(name: str, table: np.ndarray) -> str:
    return f"static const int32_t (*{name}(void)){_dimensions(table.shape[1:])}"


def _definition(name: str, table: np.ndarray) -> str:
    numbers = str(table.tolist()).replace("[", "{").replace("]", "}").replace(" ", "")
    lines = "\n".join(textwrap.wrap(numbers.replace(",", ", "), 118, break_on_hyphens=False))
    body = f"    static const int32_t table{_dimensions(table.shape)} =\n{lines};\n    return table;"
    return f"{_signature(name, table)} {{\n{body}\n}}"


def c_source(description: Description) -> str:
    assert description.layout
    inputs, tables, has_psqt = description.inputs, Tables(), bool(description.psqt_scale)
    members = [
        f"{_TYPES[spec.dtype]} {name}{_dimensions(spec.shape)}; /* {', '.join(spec.axes)} */"
        for name, spec in description.tensors.items()
    ]
    code = {
        "members": members,
        "load": list(_load(description, tables)),
        "bucket": [f"return {_look_up('buckets', inputs.bucket_table, tables)};"],
        "accumulate": [line for features in inputs.sets for line in _accumulate(features, has_psqt, tables)],
        "head": head_statements(description),
    }
    return Template(_TEMPLATE.read_text(encoding="utf-8")).substitute(
        {name: _indented(lines) for name, lines in code.items()},
        formulas=formulas(),
        width=description.transformer.width,
        buckets=inputs.buckets,
        most_features=max(features.most_active for features in inputs.sets),
        file_size=description.layout.size(description.tensors),
        declarations="\n".join(f"{_signature(*item)};" for item in tables.items()),
        tables="\n".join(_definition(*item) for item in tables.items()),
    )
