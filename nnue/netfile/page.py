"""The page that goes with a custom net: its file and its arithmetic, for whoever writes the engine."""

from collections.abc import Iterator

from nnue.features.counts import CountTable
from nnue.features.pieces import PieceFeatures
from nnue.model.description import Description
from nnue.model.operations import FLOAT
from nnue.netfile.c_head import head_statements
from nnue.netfile.c_source import formulas

_MOST_SHOWN_CELLS = 128


def _file(description: Description) -> Iterator[str]:
    layout, tensors = description.layout, description.tensors
    assert layout
    yield f"## The file\n\n{layout.size(tensors):,} bytes, little-endian. In a shape, the last axis varies fastest.\n"
    yield "| Offset | Holds | Type | Shape | Stored as |\n|--:|---|---|---|---|"
    if layout.header:
        yield f"| 0 | header | bytes | {len(layout.header) // 2} | `{layout.header}` |"
    places = layout.places(tensors)
    for field, offset, shape in places:
        spec, part = tensors[field.tensor], f", {field.part} part" * (field.part != "merged")
        axes = " x ".join(f"{size} {spec.axes[axis]}s" for axis, size in zip(field.axes, shape, strict=True))
        rounding = "" if field.dtype == FLOAT else ", truncated" if spec.truncated else ", rounded"
        yield f"| {offset:,} | `{field.tensor}`{part} | {field.dtype} | {axes} | float x {field.scale:.10g}{rounding} |"
    yield f"\nThe tensors end at byte {places[-1].end:,}. Any other byte is padding.\n"
    for name, spec in tensors.items():
        own = [field for field in layout.fields if field.tensor == name]
        if len(own) > 1:
            assert spec.shared_rows is not None
            period, rows = spec.shared_shape[0], spec.shared_rows
            which = (
                f"{spec.axes[0]} n % {period}"
                if (rows == [n % period for n in range(len(rows))]).all()
                else "factorizer's row"
            )
            yield f"- `{name}`: to {spec.axes[0]} n of the own part, add the shared part's {which}."
        if spec.dtype != FLOAT == own[0].dtype:
            rounding = "truncate" if spec.truncated else "round"
            yield f"- `{name}`: multiply its floats by {spec.scale:.10g}, and {rounding} to {spec.dtype}."
        if spec.dtype == FLOAT and own[0].scale != 1:
            yield f"- `{name}`: divide by {own[0].scale:.10g}, to floats."


def _table(name: str, table: CountTable) -> str:
    counts = ", ".join(table.counts)
    if table.size == 1:
        return f"`{name}` is always 0."
    if table.values.size > _MOST_SHOWN_CELLS:
        return f"`{name}` is from 0 to {table.size - 1}, by {counts}. The C evaluator has its table."
    return f"`{name}` by {counts}, counted from 0: `{table.values.tolist()}`."


def _inputs(description: Description) -> Iterator[str]:
    yield "\n## Features\n"
    yield "There are two int16 accumulators: `our_accumulator` from the perspective of the side to move, and"
    yield "`their_accumulator` from the other's. Each is `accumulator_bias` plus one row for each active feature."
    if description.psqt_scale:
        yield "`our_psqt` and `their_psqt` are the same sums over the `_psqt` tensors, in int32 and with no bias."
    for features in description.inputs.sets:
        yield f"\n`{features.name}` has {features.rows:,} rows.\n\n```\n{features.summary}\n```"
        if isinstance(features, PieceFeatures) and features.material:
            yield f"\nFrom each perspective, {_table('material', features.material)}"
    yield f"\nFrom the perspective of the side to move, {_table('bucket', description.inputs.bucket_table)}"


def page(description: Description) -> str:
    code = "\n".join(head_statements(description))
    used = [line for line in formulas().splitlines() if line.split()[1].split("(")[0] in code + "MIN MAX"]
    lines = [
        "# The net's file and arithmetic\n",
        *_file(description),
        *_inputs(description),
        "\n## Arithmetic\n",
        "`value` is the evaluation, for the side to move. `/` truncates toward zero, and `>>` rounds down.",
        *["Floats depend on the order of their sums, so `value` may differ by 1 from the trainer's."]
        * description.has_floats,
        "\n```c",
        *used,
        f"\n{code}\n```\n",
        "## Checking an engine\n",
        "The `.vectors.json` file beside this one has the features and every value above, for a few positions.",
        "The first that differs from the engine's shows where to look. `nnue verify` compares many positions.\n",
    ]
    return "\n".join(lines)
