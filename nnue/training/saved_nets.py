"""Finding the nets that a run has saved, and the step at which it did."""

from pathlib import Path

from nnue.errors import UserError
from nnue.training.folder import RunFolder

_NAMES = "final", "checkpoints/positions-*", "checkpoints/stage-*", "last", "best"  # of equal nets, the first is taken


def run_of(net: Path) -> RunFolder | None:
    outer = RunFolder(net.parent.parent)
    folder = outer if net.parent == outer.kept else RunFolder(net.parent)
    return folder if folder.has_our_config else None


def steps_of(net: Path) -> int | None:
    """Of a net or a checkpoint. None if nothing beside it tells."""
    if net.stem == "final" and (summary := RunFolder(net.parent).read_summary()):
        return summary["steps"]
    from nnue.netfile.checkpoint import holds_run
    from nnue.training.saved import read_run

    checkpoint = net.with_suffix(".ckpt")
    return read_run(checkpoint).progress.steps if checkpoint.exists() and holds_run(checkpoint) else None


def saved_nets(folder: Path) -> list[Path]:
    """One for each step that has any, in the order of training."""
    nets = [net for name in _NAMES for ending in (".nnue", ".bin") for net in sorted(folder.glob(name + ending))]
    if not nets:
        raise UserError(f"{folder}: holds no net that a run saved; name a run's folder, or a net's file")
    steps, chosen = {net: steps_of(net) for net in nets}, dict[int | Path, Path]()
    for net, step in steps.items():
        chosen.setdefault(net if step is None else step, net)
    return sorted(chosen.values(), key=lambda net: (steps[net] or 0, len(net.name)))
