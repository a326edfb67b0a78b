"""How a stage's module comes about: new, from a net or an earlier stage, or as it was when it was saved."""

import logging
from collections import Counter
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch

from nnue.data.stream import Stream
from nnue.data.windows import Place
from nnue.errors import UserError, blamed
from nnue.model.columns import Columns
from nnue.model.initialization import initialize
from nnue.model.network import Network
from nnue.netfile.checkpoint import export_network, holds_run, read_network
from nnue.netfile.convert import is_checkpoint, load_net
from nnue.training.clips import clips
from nnue.training.config import Config
from nnue.training.datamodule import NnueData
from nnue.training.module import NnueModule
from nnue.training.ranks.alone import Ranks
from nnue.training.saved import Progress, SavedRun, read_run
from nnue.training.schedule import Clock, Schedule
from nnue.training.state import OPTIMIZER, WEIGHTS, own_state, saved_schedule, under

log = logging.getLogger(__name__)


class Continuity(NamedTuple):
    """What must be equal for a stage to go on with another's optimizer, or from its place in the data."""

    optimizer: str
    order: tuple[list[str], int, int]  # the files, the seed, and how many sources have their own place

    @classmethod
    def of(cls, config: Config, stream: Stream) -> "Continuity":
        return cls(config.optimizer.name, (stream.fingerprints(), config.run.seed, stream.parts))

    @classmethod
    def saved(cls, run: SavedRun) -> "Continuity":
        config, data = run.entries["config"], run.entries["data"]
        order = data["files"], config["run"]["seed"], len(data["place"]) // len(Place._fields)
        return cls(config["optimizer"]["name"], order)


def kept(config: Config, stream: Stream, before: Continuity, by_default: bool) -> tuple[bool, bool]:
    """Whether the optimizer's state is, and the place in the data."""
    run, now = config.run, Continuity.of(config, stream)
    if run.keep_optimizer and now.optimizer != before.optimizer:
        raise UserError(f"run.keep_optimizer: the state of {before.optimizer} doesn't fit {now.optimizer}")
    if run.keep_data_position and now.order != before.order:
        raise UserError(
            "run.keep_data_position needs the same files, run.seed and number of weighted sources as before"
        )
    return (
        by_default and now.optimizer == before.optimizer if run.keep_optimizer is None else run.keep_optimizer,
        by_default and now.order == before.order if run.keep_data_position is None else run.keep_data_position,
    )


def _network(config: Config, columns: Columns, device: torch.device) -> Network:
    with device:
        return Network(columns, config.model.factorizer, config.model.quantization_aware, clips(config))


def _load_weights(network: Network, path: Path) -> None:
    """A checkpoint's floats, shared parts included, where the network has the same; else the net's values."""
    description = network.description
    if not is_checkpoint(path):
        net = load_net(path, wanted=description)
    else:
        saved, comment = read_network(path, description)
        if all(own.shape == saved.get_parameter(name).shape for name, own in network.named_parameters()):
            network.load_state_dict(saved.state_dict())
            return
        net = export_network(saved, comment)
    network.quantization.load_integers(net.tensors, net.parts)


def _first_weights(config: Config, ranks: Ranks, origin: Path | None) -> Network:
    """They are made whole, so that they don't depend on the number of ranks."""
    whole = _network(config, Columns(config.description), ranks.device)
    if origin:
        _load_weights(whole, origin)
    else:
        initialize(whole.quantization, whole.description, config.run.seed)
    whole.quantization.clip()
    if ranks.count == 1:
        return whole
    share = _network(config, columns := ranks.columns(config.description), ranks.device)
    weights = whole.quantization.state_dict()
    cut = {key: columns.cut(weight) for key, weight in weights.items() if key.partition(".")[0] in columns.split}
    share.quantization.load_state_dict(weights | cut)
    return share


def _following_schedule(config: Config, before: SavedRun, keeps_optimizer: bool) -> Schedule:
    schedule = saved_schedule(before)
    frozen = {
        name.strip().lower(): before.progress.stage_steps for name in before.entries["config"]["optimizer"]["frozen"]
    }
    schedule.missed = dict(Counter(schedule.missed) + Counter(frozen))
    if not keeps_optimizer:
        schedule = Schedule(schedule.clock, schedule.lambda_drift)
    return schedule if config.run.keep_schedule else replace(schedule, clock=Clock.of(config), lambda_drift=0.0)


def _follow(config: Config, data: NnueData, network: Network, progress: Progress, before: SavedRun) -> NnueModule:
    data.ranks.require_alike({before.path.name: before.progress})
    keeps_optimizer, keeps_place = kept(config, data.stream, Continuity.saved(before), by_default=progress.stage > 1)
    module = NnueModule(config, network, data, progress, _following_schedule(config, before, keeps_optimizer))
    state = own_state(module, before)
    module.seen_rows.copy_(state["seen_rows"])
    if keeps_optimizer:
        weights = under(WEIGHTS, state)
        if any(weights[key].shape != own.shape for key, own in network.quantization.named_parameters()):
            raise UserError("run.keep_optimizer needs the same factorizers and shared parts as before")
        module.optimizer.take_over(network, weights, under(OPTIMIZER, state))
    if keeps_place:
        data.place = before.entries["data"]["place"]
    parts = {
        "weights": True,
        "optimizer": keeps_optimizer,
        "place in the data": keeps_place,
        "schedules": config.run.keep_schedule,
    }
    log.info("From %s: %s", before.path, ", ".join(name for name, is_kept in parts.items() if is_kept))
    return module


def begin(config: Config, stream: Stream, ranks: Ranks, progress: Progress, origin: Path | None = None) -> NnueModule:
    """`origin` is the checkpoint of the stage before, if there is one."""
    data, run = NnueData(stream, config, ranks), config.run
    origin = origin or (Path(run.start_from).expanduser() if run.start_from else None)
    with blamed(f"stage {progress.stage}" if progress.stage > 1 else "run.start_from") if origin else nullcontext():
        network = _first_weights(config, ranks, origin)
        if origin and is_checkpoint(origin) and holds_run(origin):
            return _follow(config, data, network, progress, read_run(origin))
        if run.keep_optimizer or run.keep_data_position or run.keep_schedule:
            raise UserError(f"{origin} is no checkpoint of a run of this trainer, so only its weights can be kept")
    return NnueModule(config, network, data, progress, Schedule(Clock.of(config)))


def resume(config: Config, stream: Stream, ranks: Ranks, saved: SavedRun) -> NnueModule:
    network, data = (
        _network(config, ranks.columns(config.description), ranks.device),
        NnueData(stream, config, ranks),
    )
    module = NnueModule(config, network, data, saved.progress, saved_schedule(saved))
    module.load_state_dict(own_state(module, saved))
    data.load_state_dict(saved.entries["data"])
    log.info("Resuming after %s positions", f"{saved.progress.positions:,}")
    for name, then in saved.entries["environment"].items():
        if (now := ranks.environment.get(name)) != then:
            log.info(
                "The result may differ in rounding from an unbroken run's, as %s was %s and is %s", name, then, now
            )
    return module
