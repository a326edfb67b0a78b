"""Opening and saving a net, whether as an engine's file or as a checkpoint. PyTorch is imported for the latter only."""

import shutil
from pathlib import Path

from nnue.errors import UserError, blamed
from nnue.files import read_text, write_atomically
from nnue.model.description import Description
from nnue.model.stored import from_json, require_same_weights, to_json
from nnue.netfile.c_source import c_source
from nnue.netfile.custom import read_custom, requantized, write_custom
from nnue.netfile.hazards import refuse_if_the_engine_differs
from nnue.netfile.integer_net import IntegerNet
from nnue.netfile.page import page
from nnue.netfile.stockfish import is_stockfish, read_stockfish, write_stockfish
from nnue.netfile.vectors import vectors

DESCRIPTION, PAGE, VECTORS, EVALUATOR = ".description.json", ".md", ".vectors.json", ".c"


def companion(path: Path, ending: str) -> Path:
    return path.with_name(path.name + ending)


def is_checkpoint(path: Path) -> bool:
    """By content: PyTorch saves a zip archive."""
    with path.open("rb") as file:
        return file.read(4) == b"PK\x03\x04"


def load_net(path: Path, release: str | None = None, wanted: Description | None = None) -> IntegerNet:
    """`release` matters only for a file that could be for Stockfish 15 or 15.1.

    `wanted` is a config's description. It opens a custom file that has none beside it, or replaces the net's own.
    """
    if is_checkpoint(path):
        from nnue.netfile.checkpoint import read_net

        return read_net(path, wanted)
    beside = companion(path, DESCRIPTION)
    if is_stockfish(path) or not (beside.exists() or (wanted and wanted.layout)):
        net = read_stockfish(path, wanted.name if wanted and not wanted.layout else release)
    elif beside.exists():
        with blamed(beside):
            description = from_json(read_text(beside))
        net = read_custom(path, description, guess=False)
    else:
        assert wanted
        return read_custom(path, wanted, guess=True)
    if wanted is None:
        return net
    require_same_weights(net.description, wanted, path)
    return requantized(net, wanted) if wanted.layout else net


def save_net(net: IntegerNet, path: Path) -> None:
    """Write an engine's file, whatever the engine will make of it."""
    with write_atomically(path) as file:
        (write_custom if net.description.layout else write_stockfish)(net, file)


def copy_for_engine(net: IntegerNet, source: Path, path: Path) -> None:
    """`net` is what `source` holds. An engine's file keeps its bytes."""
    save_net(net, path) if is_checkpoint(source) else shutil.copyfile(source, path)


def export_net(net: IntegerNet, path: Path, source: Path, evaluator: bool = False) -> None:
    """Write an engine's file, unless the engine's narrow integers would change the evaluations.

    A custom net gets its description, page and vectors beside it, and its C if asked for.
    """
    refuse_if_the_engine_differs(net, source)
    if not net.description.layout:
        return save_net(net, path)
    texts = {DESCRIPTION: to_json(net.description), PAGE: page(net.description), VECTORS: vectors(net)}
    if evaluator:
        texts[EVALUATOR] = c_source(net.description)
    with blamed(source), write_atomically(path) as file:  # it appears last, and only if all the others did
        write_custom(net, file)
        for ending, text in texts.items():
            with write_atomically(companion(path, ending)) as other:
                other.write(text.encode())


def remove_net(path: Path) -> None:
    for ending in ("", DESCRIPTION, PAGE, VECTORS, EVALUATOR):
        companion(path, ending).unlink(missing_ok=True)


def check_target(target: Path) -> None:
    kind = target.suffix.lower()
    if kind not in (".nnue", ".bin", ".net", ".ckpt"):
        raise UserError(f"{target}: the target must end in .nnue, .bin, .net or .ckpt")
    if kind == ".ckpt" and target.is_file() and is_checkpoint(target):
        from nnue.netfile.checkpoint import holds_weights_alone

        if not holds_weights_alone(target):
            raise UserError(f"{target}: holds a run's progress, which would be lost; choose another name")


def serialize(net: IntegerNet, source: Path, target: Path, changed: bool, evaluator: bool = False) -> None:
    """Write `source`'s net as the kind of file that `target`'s extension names."""
    to_checkpoint = target.suffix.lower() == ".ckpt"
    alike = is_checkpoint(source) == to_checkpoint and (to_checkpoint or not net.description.layout)
    if alike and not changed:  # a copy keeps what the integers don't: moments, padding
        with write_atomically(target) as copy, source.open("rb") as original:
            shutil.copyfileobj(original, copy)
    elif to_checkpoint:
        from nnue.netfile.checkpoint import write_net

        write_net(net, target)
    else:
        export_net(net, target, source, evaluator)
