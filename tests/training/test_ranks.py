"""Several ranks. Those that `start` makes are told their place as srun would tell them."""

import json
import os
import signal
import socket
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from nnue.features.batch import as_boards
from nnue.model.columns import Columns
from nnue.model.network import Network
from nnue.training.steps.fused import FusedStep
from tests.support.custom import ODD, config_of, lively_network
from tests.support.games import ROOT, SAMPLE
from tests.support.runs import before_each_call, checkpoint, curve, die, net, note_calls, start, status, summary, tiny
from tests.support.steps import make_step, settings, spread

FULL = {
    "loss": {"sparsity": 0.01, "start_lambda": 0.6, "lambda_jitter": 0.1},
    "optimizer": {"name": "rangerlite", "weight_decay": 1e-7, "max_gradient_norm": 0.01, "average_from": 9000},
    "data": {
        "train": None,
        "sources": [{"files": str(SAMPLE), "weight": 2}, {"files": str(SAMPLE), "filters": {"min_ply": 60}}],
    },
    "stages": [{}, {"run.batch_size": 400}],
}


def srun(arguments, count, prepare=lambda rank: None):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    shared = {
        "SLURM_NTASKS": str(count),
        "SLURM_STEP_NUM_TASKS": str(count),
        "SLURM_NODELIST": "127.0.0.1",
        "SLURM_NNODES": "1",
    }
    ranks = [
        start(
            arguments,
            f"log{rank}",
            prepare(rank),
            SLURM_PROCID=str(rank),
            SLURM_LOCALID=str(rank),
            MASTER_PORT=port,
            **shared,
        )
        for rank in range(count)
    ]
    return [status(rank) for rank in ranks], [Path(f"log{rank}").read_text() for rank in range(count)]


def assert_alike(folder, other):
    for tag in (
        "validation/loss",
        "train/loss",
        "train/learning_rate",
        "train/lambda",
        "rows_never_seen/pieces",
        "sparsity/into_hidden",
        "validation_by_bucket/2",
    ):
        found, expected = curve(folder, tag), curve(other, tag)
        assert found[max(expected)] == pytest.approx(expected[max(expected)], rel=2e-3), tag
    found, expected = checkpoint(folder)["state_dict"], checkpoint(other)["state_dict"]
    for key, tensor in expected.items():
        assert (found[key].float() - tensor.float()).norm() <= 0.1 * tensor.float().norm(), key


@pytest.mark.parametrize(
    "name", ["plain", *(pytest.param(each, marks=pytest.mark.acceptance) for each in ODD if each != "plain")]
)
def test_shares_of_any_net_have_the_whole_nets_gradients(backend, sample_records, name):
    """Three uneven ones. Each is given the whole net's products, once theirs are known to add up to those."""
    whole, boards = lively_network(config_of(name)), as_boards(spread(sample_records, 100))[None].to(backend.device)
    step_of = partial(
        make_step,
        FusedStep,
        device=backend.device,
        use_cuda=backend.use_cuda,
        kernels=backend.kernels,
        **{"loss.sparsity": 0.1},
    )
    expected, total = step_of(whole), []
    expected(boards, settings(expected))

    def trained(rank, add_up):
        columns = Columns(whole.description, rank, 3, add_up)
        share, weights = Network(columns), whole.quantization.state_dict()
        cut = {key: columns.cut(weight) for key, weight in weights.items() if key.split(".")[0] in columns.split}
        share.quantization.load_state_dict(weights | cut)
        step = step_of(share)
        step(boards, settings(step))
        return step

    for rank in range(3):
        trained(rank, lambda products: total.append(products.clone()))
    parts = [trained(rank, lambda products: products.copy_(sum(total))) for rank in range(3)]
    columns = parts[0].network.columns
    for key, _ in whole.quantization.named_parameters():
        wanted, moments = expected.optimizer.state_of(key)[0], [step.optimizer.state_of(key)[0] for step in parts]
        found = columns.join(moments) if key.split(".")[0] in columns.split else moments[2]
        assert (found - wanted).norm() <= 1e-4 * wanted.norm(), key


@pytest.mark.parametrize(("count", "kernels"), [(2, "tuned"), (4, "tuned"), (2, "reference")])
def test_ranks_see_the_positions_and_schedules_of_one_and_reach_its_loss(command, device, count, kernels):
    flags = "--run.device", device, "--run.kernels", kernels
    assert status(start(tiny("one", *flags, **FULL), prepare=partial(note_calls, "calls"))) == 0
    statuses, logs = srun(tiny("many", *flags, **FULL), count, lambda rank: partial(note_calls, f"calls{rank}"))
    assert statuses == [0] * count and f"Ranks: {count}, over gloo" in logs[0] and "Run:" not in logs[1], logs
    assert {Path(f"calls{rank}").read_bytes() for rank in range(count)} == {Path("calls").read_bytes()}
    assert_alike("many", "one")


def test_a_checkpoint_resumes_on_any_number_of_ranks(command):
    command(*tiny("one"))
    arguments = tiny("run", "--run.time_limit_seconds", 0)
    assert srun(arguments, 3)[0] == [130] * 3
    assert "the number of ranks was 3 and is 1" in command(*arguments, status=130)
    assert "Ranks: 2" in command(*tiny("run", "--run.devices", 2))  # which starts the other one itself
    assert net("run") == net("one")


def interrupt():
    before_each_call(lambda module, _: module.progress.steps and signal.raise_signal(signal.SIGTERM)).start()


def lose_files():
    before_each_call(lambda *_: os.chdir("/")).start()


def test_a_signal_to_one_rank_stops_and_saves_all(command):
    assert srun(tiny("run"), 2, lambda rank: interrupt if rank else None)[0] == [130, 130]
    assert checkpoint("run")["progress"]["steps"] == 16


@pytest.mark.parametrize(
    ("rank", "fate", "cause"),
    [
        (1, partial(die, 17, "call"), "another rank has ended"),
        (0, partial(die, 17, "call"), "rank 0, or the launcher, has ended"),
        (1, lose_files, "rank 1: a.binpack: No such file"),
    ],
)
def test_a_rank_that_fails_stops_the_other_with_the_cause(command, rank, fate, cause):
    Path("a.binpack").write_bytes(SAMPLE.read_bytes())
    arguments = tiny(
        "run", "--data.threads", 1, data={"train": ["a.binpack"]}, run={"batch_size": 16384, "positions": 1e7}
    )
    command(*arguments, "--run.time_limit_seconds", 0, status=130)
    statuses, logs = srun(arguments, 2, lambda each: fate if each == rank else None)
    assert statuses[1 - rank] == 1 and cause in logs[1 - rank] and "Traceback" not in "".join(logs), logs
    assert "Resuming after" in command(*arguments, "--run.time_limit_seconds", 0, status=130)


def test_a_child_that_is_killed_is_named(command):
    def kill(*_):
        for task in Path("/proc/self/task").iterdir():
            for child in (task / "children").read_text().split():
                if b"nnue\0train" in Path(f"/proc/{child}/cmdline").read_bytes():
                    os.kill(int(child), signal.SIGKILL)

    with before_each_call(kill):
        assert "rank 1 was killed by signal 9" in command.error(*tiny("run", "--run.devices", 2))


def test_ranks_that_differ_are_refused(command):
    Path("other").mkdir()
    Path("a.binpack").write_bytes(SAMPLE.read_bytes())
    Path("other/a.binpack").write_bytes(2 * SAMPLE.read_bytes())
    arguments = tiny("run", data={"train": ["a.binpack"]})
    Path("other/tiny.yaml").write_text(Path("tiny.yaml").read_text())
    statuses, logs = srun(arguments, 2, lambda rank: partial(os.chdir, "other") if rank else None)
    assert statuses == [1, 1] and "ranks 0 and 1 differ in their data" in logs[0]
    assert "left out, or the 2 ranks" in srun([*arguments, "--run.devices", "3"], 2)[1][0]


def test_damage_that_another_rank_skips_is_counted(command):
    data = bytearray(3 * SAMPLE.read_bytes())
    for offset in range(500_000, len(data), 1 << 20):
        data[offset : offset + 200] = b"\xff" * 200
    Path("a.binpack").write_bytes(data)
    sections = {
        "data": {"train": ["a.binpack"], "on_error": "skip", "shuffle_positions": 8_000_000, "validation_share": 0}
    }
    command(*tiny("one", **sections))
    assert srun(tiny("two", **sections), 2)[0] == [0, 0]
    assert summary("two")["skipped"] == summary("one")["skipped"] != {}


@pytest.mark.acceptance
def test_torchrun(command):
    command(*tiny("one"))
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    subprocess.run([*launcher, ROOT / "train.py", *tiny("two")[1:]], check=True, timeout=300)
    assert checkpoint("two")["environment"]["the number of ranks"] == "2" and net("two") == net("one")


def test_bench_times_one_ranks_share(command):
    """Of 4 ranks in a ring, each sends 1.5 times the boards and the products."""
    figures = json.loads(command("bench", *tiny(None)[1:], "--run.devices", 4, "--seconds", 0.5, "--json"))
    assert figures["sent_bytes"] == pytest.approx(1.5 * 500 * (40 + 8 * 4), rel=0.05)


@pytest.mark.acceptance
def test_a_rank_of_stockfish_19_sends_at_most_64_mb_a_step(command):
    """By the system's count. Saving and validating are the same in both runs."""

    def sent(steps):
        counter = Path("/sys/class/net/lo/statistics/tx_bytes")
        before, run = int(counter.read_text()), ["--run.dir", steps, "--run.positions", steps << 17, "--run.devices", 4]
        command("train", "--config", "stockfish-19", "--data.train", SAMPLE, "--run.batch_size", 1 << 17, *run)
        return int(counter.read_text()) - before

    by_rank_and_step = (sent(3) - sent(1)) / 2 / 4
    command.report(f"Each of 4 ranks sends {by_rank_and_step / 1e6:.1f} MB a step")
    assert 25e6 < by_rank_and_step <= 64e6
