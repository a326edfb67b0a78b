"""How ranks find each other: started by torchrun or srun, which Lightning recognises, or by the first of them."""

import logging
import os
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from typing import NamedTuple

import torch
import torch.distributed as dist
from lightning.pytorch.plugins.environments import ClusterEnvironment, SLURMEnvironment, TorchElasticEnvironment

from nnue.errors import UserError, cause_of, require
from nnue.kernels.choice import find_device
from nnue.training.config import RunConfig
from nnue.training.ranks.alone import Ranks
from nnue.training.ranks.group import PATIENCE, Group, reconnected
from nnue.training.ranks.watch import Watch

log = logging.getLogger(__name__)

_CHILD = "NNUE_RANK_AND_PORT"
_LOOPBACK = "127.0.0.1"
_LOCAL_PATIENCE = timedelta(seconds=60)


class _Seat(NamedTuple):
    store: dist.Store
    rank: int
    local_rank: int
    ranks: int
    children: Sequence[subprocess.Popen[bytes]] = ()


class _Srun(SLURMEnvironment):
    def __init__(self) -> None:
        """Lightning's would refuse `--ntasks`, as its own strategies need the tasks by machine."""


def _cluster() -> ClusterEnvironment | None:
    if TorchElasticEnvironment.detect():
        return TorchElasticEnvironment()
    # A batch script has SLURM's variables too, but only srun starts several tasks.
    if int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1:
        return _Srun()
    return None


def _in_cluster(cluster: ClusterEnvironment) -> _Seat:
    rank, count = cluster.global_rank(), cluster.world_size()
    os.environ.update(MASTER_ADDR=cluster.main_address, MASTER_PORT=str(cluster.main_port))
    store = next(dist.rendezvous("env://", rank, count, timeout=PATIENCE))[0]
    attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
    return _Seat(dist.PrefixStore(f"nnue/{attempt}", store), rank, cluster.local_rank(), count)


def _as_child(count: int) -> _Seat:
    rank, port = map(int, os.environ[_CHILD].split())
    return _Seat(dist.TCPStore(_LOOPBACK, port, timeout=_LOCAL_PATIENCE), rank, rank, count)


def _as_parent(count: int, arguments: Sequence[str], stack: ExitStack) -> _Seat:
    """Nothing listens beyond this machine."""
    if sys.platform == "linux":
        for library in ("GLOO", "NCCL"):
            os.environ.setdefault(f"{library}_SOCKET_IFNAME", "lo")
    server = socket.create_server((_LOOPBACK, 0))
    port = server.getsockname()[1]
    store = dist.TCPStore(_LOOPBACK, port, count, True, _LOCAL_PATIENCE, False, master_listen_fd=server.detach())
    command, children = [sys.executable, "-P", "-m", "nnue", "train", *arguments], []
    for rank in range(1, count):
        variables = os.environ | {_CHILD: f"{rank} {port}", "PYTHONPATH": os.pathsep.join(sys.path)}
        children.append(stack.enter_context(subprocess.Popen(command, env=variables, stdout=subprocess.DEVNULL)))
        stack.callback(children[-1].kill)
    return _Seat(store, 0, 0, count, children)


@contextmanager
def _seated(seat: _Seat, device_name: str) -> Iterator[Group]:
    threads = torch.get_num_threads()
    watch = Watch(reconnected(seat.store), seat.rank, seat.ranks, seat.children)
    watch.start()
    try:
        if seat.rank:
            logging.getLogger("nnue").setLevel(logging.ERROR)
        if device_name != "cpu" and torch.cuda.is_available():
            torch.cuda.set_device(seat.local_rank % torch.cuda.device_count())
        group = Group(find_device(device_name), seat.rank, seat.ranks, seat.store, watch)
        torch.set_num_threads(min(threads, group.cores))
        log.info("Ranks: %d, over %s", seat.ranks, group.backend)
        yield group
        group.any(False)
        watch.stop()
        group.any(False)  # rank 0 serves the store, so it stays until no watch needs that
    except BaseException as error:
        watch.report(f"rank {seat.rank}: {cause_of(error)}")
        for child in seat.children:
            child.kill()
        if _CHILD in os.environ and isinstance(error, UserError | OSError):
            raise SystemExit(1) from error  # the parent gives the cause
        raise
    finally:
        if dist.is_initialized():
            dist.destroy_process_group()
        watch.stop()
        torch.set_num_threads(threads)


@contextmanager
def joined(run: RunConfig, arguments: Sequence[str]) -> Iterator[Ranks]:
    """This process's rank. `arguments` are those of `nnue train`, for the ranks that it may have to start."""
    cluster = None if _CHILD in os.environ else _cluster()
    started = cluster.world_size() if cluster else 1
    count = run.devices or started
    require(started in (1, count), "run.devices", count, f"left out, or the {started} ranks that were started")
    if count == 1:
        yield Ranks(find_device(run.device))
        return
    with ExitStack() as stack:
        try:
            if cluster and started > 1:
                seat = _in_cluster(cluster)
            else:
                seat = _as_child(count) if _CHILD in os.environ else _as_parent(count, arguments, stack)
        except dist.DistError as error:
            raise UserError(f"the ranks can't reach each other: {str(error).splitlines()[0]}") from error
        yield stack.enter_context(_seated(seat, run.device))
