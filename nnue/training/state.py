"""A run's state on its way into a checkpoint and out again. A checkpoint has the whole net, however many ranks ran."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from torch import Tensor

from nnue.netfile.checkpoint import net_entry
from nnue.netfile.integer_net import DEFAULT_COMMENT
from nnue.training.module import NnueModule
from nnue.training.saved import SavedRun
from nnue.training.schedule import Clock, Schedule

WEIGHTS, OPTIMIZER = "network.quantization.", "optimizer."


def under(prefix: str, state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): value for key, value in state.items() if key.startswith(prefix)}


def _split_keys(module: NnueModule) -> set[str]:
    names = module.network.columns.split
    weights = {f"{WEIGHTS}{name}.{part}" for name in names for part in ("own", "shared")}
    return weights | {OPTIMIZER + buffer for name in names for buffer in module.optimizer.buffers_of(name)}


def snapshot(module: NnueModule, buffers: Mapping[str, Tensor]) -> dict[str, Any]:
    """This rank's state, with its tensors copied into `buffers`. Training may then go on."""
    module.require_finite()
    return {
        "state_dict": {key: buffers[key].copy_(tensor) for key, tensor in module.state_dict().items()},
        "progress": asdict(module.progress),
        "schedule": asdict(module.schedule) | {"clock": list(module.schedule.clock)},
        "data": module.data.state_dict(),
        "config": asdict(module.config),
        "environment": module.ranks.environment,
        "loss_fingerprint": module.loss.users and module.loss.users.fingerprint,
    }


def gathered(module: NnueModule, own: dict[str, Any]) -> dict[str, Any] | None:
    """On the leader, the checkpoint that the ranks' snapshots make up."""
    state, ranks, columns = dict(own["state_dict"]), module.ranks, module.network.columns
    for key in sorted(_split_keys(module) & state.keys()):
        stretches = state[key].shape[-1] // columns.length_of(ranks.rank)
        parts = ranks.collect(state[key], [stretches * columns.length_of(rank) for rank in range(ranks.count)])
        if ranks.leads:
            state[key] = columns.join(parts)
    if not ranks.leads:
        return None
    weights = module.optimizer.result_of(under(WEIGHTS, state), under(OPTIMIZER, state))
    return own | {"state_dict": state, "nnue": net_entry(module.network, weights, DEFAULT_COMMENT)}


def own_state(module: NnueModule, saved: SavedRun) -> dict[str, Tensor]:
    split, cut = _split_keys(module), module.network.columns.cut
    return {key: cut(tensor) if key in split else tensor for key, tensor in saved.entries["state_dict"].items()}


def saved_schedule(saved: SavedRun) -> Schedule:
    entry = saved.entries["schedule"]
    return Schedule(**entry | {"clock": Clock(*entry["clock"])})
