"""Opening and saving a net, whether as an engine's file or as a checkpoint. PyTorch is imported for the latter only."""

import shutil
from pathlib import Path

from nnue.errors import UserError
from nnue.files import write_atomically
from nnue.netfile.hazards import refuse_if_the_engine_differs
from nnue.netfile.integer_net import IntegerNet
from nnue.netfile.stockfish import read_stockfish, write_stockfish


def is_checkpoint(path: Path) -> bool:
    """By content: PyTorch saves a zip archive."""
    with path.open("rb") as file:
        return file.read(4) == b"PK\x03\x04"


def load_net(path: Path, release: str | None = None) -> IntegerNet:
    """`release` matters only for a file that could be for Stockfish 15 or 15.1."""
    if not is_checkpoint(path):
        return read_stockfish(path, release)
    from nnue.netfile.checkpoint import read_net

    return read_net(path)


def save_net(net: IntegerNet, path: Path) -> None:
    """Write an engine's file, whatever the engine will make of it."""
    with write_atomically(path) as file:
        write_stockfish(net, file)


def export_net(net: IntegerNet, path: Path, source: Path) -> None:
    """Write an engine's file, unless the engine's narrow integers would change the evaluations."""
    refuse_if_the_engine_differs(net, source)
    save_net(net, path)


def check_target(target: Path) -> None:
    kind = target.suffix.lower()
    if kind not in (".nnue", ".ckpt"):
        raise UserError(f"{target}: the target must end in .nnue or .ckpt")
    if kind == ".ckpt" and target.is_file() and is_checkpoint(target):
        from nnue.netfile.checkpoint import holds_weights_alone

        if not holds_weights_alone(target):
            raise UserError(f"{target}: holds a run's progress, which would be lost; choose another name")


def serialize(net: IntegerNet, source: Path, target: Path, changed: bool) -> None:
    """Write `source`'s net as the kind of file that `target`'s extension names."""
    to_checkpoint = target.suffix.lower() == ".ckpt"
    if is_checkpoint(source) == to_checkpoint and not changed:  # a copy keeps what the integers don't: moments, padding
        with write_atomically(target) as copy, source.open("rb") as original:
            shutil.copyfileobj(original, copy)
    elif to_checkpoint:
        from nnue.netfile.checkpoint import write_net

        write_net(net, target)
    else:
        export_net(net, target, source)
