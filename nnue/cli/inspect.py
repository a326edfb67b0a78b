"""`nnue inspect`"""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path

from nnue.cli.nets import add_net, open_net

_PRODUCTS = {"none": "", "square": ", squared", "pairs": ", multiplied in pairs"}


def _table(title: str, columns: list[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    first, *others = columns
    table = Table(first, *(Column(name, justify="right") for name in others), box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        table.add_row(
            *(
                f"{cell:,}" if isinstance(cell, int) else f"{cell:.4g}" if isinstance(cell, float) else str(cell)
                for cell in row
            )
        )
    print(f"\n{title}")
    Console(markup=False, width=120).print(table)


def run(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> int:
    add_net(parser)
    parser.add_argument("--plots", type=Path, metavar="DIR", help="also draw the net, as PNG files in this folder")
    options = parser.parse_args(arguments)

    from nnue.netfile import hazards, health

    net = open_net(options)
    description, transformer = net.description, net.description.transformer
    sets = " + ".join(f"{features.name} ({features.rows:,})" for features in description.inputs.sets)
    layers = ", ".join(f"{layer.source.size} -> {layer.outputs}" for layer in description.layers)
    print(f"{options.net}: a {description.name} net")
    if description.layout:
        print(f"File: {description.layout.size(description.tensors):,} bytes")
    else:
        print(f"Comment: {net.comment.decode(errors='replace')[:500]!r}")
    print(f"Features: {sets} -> {transformer.width} a side{_PRODUCTS[transformer.product]}")
    psqt = "with" if description.psqt_scale else "without"
    print(f"Layers: {layers}, in {description.inputs.buckets} stack(s), {psqt} PSQT")

    tensors = [
        (name, " x ".join(map(str, net.tensors[name].shape)), net.tensors[name].dtype, least, most, f"{at_limit:.3%}")
        for name, least, most, at_limit in health.tensor_health(net)
    ]
    _table("Tensors", ["name", "shape", "type", "least", "most", "at the type's limit"], tensors)
    inputs = [(layer, f"{zero:.1%}", f"{top:.1%}", *stuck) for layer, zero, top, *stuck in health.input_health(net)]
    _table(
        f"Inputs, on {hazards.CHECKED_POSITIONS} positions",
        ["layer", "zero", "at the ceiling", "dead", "saturated"],
        inputs,
    )
    bounds = [(*bound, "safe" if bound.is_safe else "not proven") for bound in hazards.worst_cases(net)]
    _table("Overflow bounds, with every input at its worst at once", ["sum", "worst case", "limit", ""], bounds)
    differences = hazards.describe_differences(hazards.find_differences(net))
    print(f"\nOverflow, emulated: {differences or f'none on {hazards.CHECKED_POSITIONS} positions'}")
    if options.plots:
        from nnue.netfile.plots import plot_net

        plot_net(net, options.plots)
        print(f"The pictures are in {options.plots}")
    return 0
