"""A head's arithmetic as statements in C, for the exported evaluator and the page beside it."""

import re
from collections.abc import Iterator

from nnue.model.description import Description
from nnue.model.elementwise import ARGUMENTS, Elementwise
from nnue.model.operations import FLOAT, Dense, Operation, Slice, Transformer
from nnue.netfile.naming import value_names


def _fill(formula: str, *arguments: str) -> str:
    return re.sub(rf"\b[{ARGUMENTS}]\b", lambda found: arguments[ARGUMENTS.index(found[0])], formula)


def _each(size: int, statement: str) -> str:
    return f"for (int i = 0; i < {size}; ++i) {statement};"


def _statements(node: Operation, name: str, sources: list[str]) -> Iterator[str]:
    if isinstance(node, Transformer):
        half = node.size // 2
        for side, start in (("our", ""), ("their", f"{half} + ")):
            columns = f"{side}_accumulator[i]", f"{side}_accumulator[i + {half}]"
            yield _each(half, f"{name}[{start}i] = {_fill(node.formula, *columns)}")
    elif isinstance(node, Dense):
        stack, is_float = "bucket" if node.bucketed else "0", node.weight_type == FLOAT
        weight = f"{'' if is_float else '(int64_t)'}net->{node.weight}[{stack}][o][i]"
        yield f"for (int o = 0; o < {node.outputs}; ++o) {{"
        yield f"    {'float' if is_float else 'int64_t'} sum = 0;"
        yield "    " + _each(node.source.size, f"sum += {weight} * {sources[0]}[i]")
        total = "sum" if is_float else "(int32_t)sum"
        yield f"    {name}[o] = {_fill(node.formula, total, f'net->{node.bias}[{stack}][o]')};"
        yield "}"
    elif isinstance(node, Elementwise):
        yield _each(node.size, f"{name}[i] = {_fill(node.formula, *(f'{source}[i]' for source in sources))}")
    elif isinstance(node, Slice):
        yield _each(node.size, f"{name}[i] = {sources[0]}[{node.start} + i]")
    else:
        first, second = (source.size for source in node.inputs)
        yield _each(first, f"{name}[i] = {sources[0]}[i]")
        yield _each(second, f"{name}[{first} + i] = {sources[1]}[i]")


def head_statements(description: Description) -> list[str]:
    """From `our_accumulator`, `their_accumulator`, `bucket` and any `our_psqt` and `their_psqt`, to `value`."""
    names, lines = value_names(description), []
    for node, name in names.items():
        lines.append(f"{'float' if node.is_float else 'int32_t'} {name}[{node.size}];")
        lines += _statements(node, name, [names[source] for source in node.inputs])
    if description.psqt_scale:
        lines.append("const int32_t psqt = (our_psqt[bucket] - their_psqt[bucket]) / 2;")
        return [*lines, f"const int32_t value = (psqt + positional[0]) / {description.raw_per_unit};"]
    return [*lines, "const int32_t value = positional[0];"]
