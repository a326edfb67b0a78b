"""Runs that are stopped, killed or made to fail."""

import errno
import random
import signal
import threading
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest
import torch
from tensorboard.summary.writer.record_writer import RecordWriter

from nnue.data import sources
from nnue.training import saving
from tests.support.games import SAMPLE
from tests.support.runs import before_each_call, checkpoint, curve, die, net, signalled_at, start, status, summary, tiny

OPTIMIZERS = ["adamw", "ranger", "rangerlite", "schedulefree", "lazyadam", "sgd"]
NOISY = {"lambda_drift": 0.2, "lambda_drift_decay": 0.9, "lambda_jitter": 0.1, "start_lambda": 0.6}


def length(device):
    """Enough for several calls."""
    return {"device": device, "positions": 20_000 if device == "cpu" else 400_000}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_stopped_run_resumes_to_the_same_state(command, device, name):
    optimizer = {"name": name, "weight_decay": 1e-6, "average_from": 5000, "average_every": 7000}
    arguments = partial(tiny, run=length(device), optimizer=optimizer, loss=NOISY)
    command(*arguments("whole", "--data.threads", 3, "--run.validate_every", 1000))
    with signalled_at(1, signal.SIGINT if name == "adamw" else signal.SIGTERM):
        assert "Stopped and saved" in command(*arguments("broken"), status=130)
    assert Path("broken/last.bin").exists() and not Path("broken/final.bin").exists()
    assert "Resuming after" in command(*arguments("broken", "--data.threads", 1)) and "rounding" not in command.out
    assert net("broken") == net("whole") and not Path("broken/last.bin").exists()
    for part in ("state_dict", "schedule"):
        torch.testing.assert_close(checkpoint("broken")[part], checkpoint("whole")[part], rtol=0, atol=0)
    assert summary("broken")["validation_loss_start"] == summary("whole")["validation_loss_start"]


@pytest.mark.parametrize("flags", [["--model.quantization_aware", False], ["--loss.function", "noisy.py:loss"]])
def test_so_do_unrounded_training_and_a_loss_that_draws_random_numbers(command, device, flags):
    Path("noisy.py").write_text(
        "import torch\ndef loss(output, target): return torch.rand_like(target) * (output / 2000 - target) ** 2"
    )
    run = length(device) | {
        "batch_size": 500 if device == "cpu" else 65_536,
        "positions": 2e4 if device == "cpu" else 2.2e6,
    }
    command(*tiny("whole", *flags, run=run))
    with signalled_at(1):
        command(*tiny("broken", *flags, run=run), status=130)
    command(*tiny("broken", *flags, run=run))
    torch.testing.assert_close(checkpoint("broken")["state_dict"], checkpoint("whole")["state_dict"], rtol=0, atol=0)


def test_a_time_limit_stops_and_saves(command):
    assert "after 4,000 positions" in command(*tiny("run", "--run.time_limit_seconds", 0), status=130)
    assert "Wrote" in command(*tiny("run", "--run.time_limit_seconds", 1000))


def test_another_environment_resumes_and_says_so(command):
    command(*tiny("run", "--run.time_limit_seconds", 0), status=130)
    saved = checkpoint("run")
    saved["environment"]["PyTorch"] = "1.0"
    torch.save(saved, "run/last.ckpt")
    assert "may differ in rounding from an unbroken run's, as PyTorch was 1.0" in command(*tiny("run"))


def test_a_checkpoint_of_format_2_resumes(command):
    command(*tiny("whole", loss=NOISY))
    command(*tiny("old", "--run.time_limit_seconds", 0, loss=NOISY), status=130)
    saved = checkpoint("old")
    saved["nnue"]["format_version"], saved["NnueData"] = 2, saved.pop("data")
    saved["schedule"] = {"step": 8, "lambda_drift": saved["schedule"]["lambda_drift"], "squared_rates": 0.0}
    del saved["environment"], saved["state_dict"]["seen_rows"], saved["config"]["optimizer"]["frozen"]
    del saved["progress"]["earlier_stages"], saved["progress"]["best_validation_loss"], saved["progress"]["best_steps"]
    torch.save(saved, "old/last.ckpt")
    assert "Resuming after 4,000" in command(*tiny("old", loss=NOISY))
    assert net("old") == net("whole")


@pytest.mark.parametrize("kills", [4, pytest.param(20, marks=pytest.mark.acceptance)])
def test_a_run_that_is_killed_again_and_again_ends_on_the_same_bytes(command, device, kills):
    """Each optimizer has two stages, the second of which keeps its state."""
    steps, generator = 40 if device == "cpu" else 800, random.Random(kills)
    names = [name for name in OPTIMIZERS[: 1 if kills < 10 else None] for _ in range(2)]
    stages = [{"optimizer": {"name": name}, "loss": NOISY if number % 2 else {}} for number, name in enumerate(names)]
    run = {"device": device, "positions": steps * 500, "validate_every": 4000, "checkpoint_positions": steps * 300}
    command(*tiny("whole", run=run, stages=stages))
    arguments = tiny("killed", "--run.checkpoint_seconds", 0, run=run, stages=stages)

    events = "open", "os.rename"
    deaths = [(generator.randrange(steps * len(stages)), "call") for _ in range(kills // 4)]
    deaths += [
        (generator.randrange(steps * len(stages)), (generator.choice(events), ".ckpt")) for _ in range(kills // 2)
    ]
    deaths += [
        (steps * stage, (generator.choice(events), f"stage-{stage}."))
        for stage in generator.sample(range(1, len(stages)), kills // 4)
    ]
    for after, moment in sorted(deaths, key=lambda death: death[0]):
        assert status(start(arguments, prepare=partial(die, after, moment))) == -signal.SIGKILL, Path("log").read_text()
    assert "Resuming after" in Path("log").read_text()
    command(*arguments)
    nets = [
        {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*.bin")}
        for folder in ("whole", "killed")
    ]
    assert nets[0] == nets[1] and len(nets[0]) >= 3 * len(stages)
    assert summary("killed")["stages"][-1]["validation_loss"] == summary("whole")["stages"][-1]["validation_loss"]
    assert not list(Path("killed").rglob(".*.partial"))


def test_the_best_and_periodic_checkpoints_are_kept_with_their_nets(command):
    rates = [{"positions": 12_000, "start": 0.003}, {"start": 0.3}]
    flags = "--run.validate_every", 4000, "--run.checkpoint_positions", 6700
    command(*tiny("run", *flags, schedule={"learning_rate": rates}, optimizer={"clip": 0.9}))
    losses = curve("run", "validation/loss")
    best = min(losses, key=losses.get)
    assert 0 < best < 40 and checkpoint("run", "best")["progress"]["steps"] == best
    assert summary("run")["best_validation_loss"] == pytest.approx(losses[best])
    kept = sorted(Path("run/checkpoints").glob("*.ckpt"))
    assert [path.stem for path in kept] == ["positions-14000", "positions-7000"]
    for path in [*kept, Path("run/best.ckpt")]:
        command("serialize", path, "again.bin")
        assert net(".", "again") == path.with_suffix(".bin").read_bytes() != net("run")


def test_training_goes_on_while_a_checkpoint_is_written(command, monkeypatch):
    went_on, write, waits = threading.Event(), saving.write_checkpoint, []
    monkeypatch.setattr(saving, "write_checkpoint", lambda *each: (waits.append(went_on.wait(20)), write(*each)))
    with before_each_call(lambda module, _: went_on.set() if module.progress.steps >= 32 else went_on.wait(0.05)):
        command(*tiny("run", "--run.checkpoint_seconds", 0))
    assert len(waits) > 2 and all(waits)


def stopped_then_failing(command, failure, arguments):
    """The one line of a run that fails after it has a checkpoint, which must stay and resume."""
    command(*arguments, "--run.time_limit_seconds", 0, status=130)
    with failure:
        message = command.error(*arguments, "--run.checkpoint_seconds", 0)
    assert all(tensor.isfinite().all() for tensor in checkpoint("run")["state_dict"].values())
    assert "Resuming after" in command(*arguments)
    return message


@pytest.mark.parametrize("what", ["the loss", "hidden_weight"])
def test_what_is_not_finite_stops_the_run_and_is_not_saved(command, device, what):
    def spoil(module, _):
        if what == "the loss":
            module.loss._scored.fill_(torch.nan)
        else:
            module.optimizer.state_of("hidden_weight.own")[1, 0, 0] = torch.nan

    message = stopped_then_failing(command, before_each_call(spoil), tiny("run", run=length(device)))
    assert what in message and "not finite" in message


def test_a_gradient_that_is_not_finite_is_noticed_though_the_loss_is(command, device):
    Path("root.py").write_text("def loss(output): return (0 * output).sqrt()")
    assert "is not finite" in command.error(*tiny("run", "--loss.function", "root.py:loss", "--run.device", device))
    assert not Path("run/last.ckpt").exists()


@pytest.mark.parametrize(("owner", "name", "file"), [(torch, "save", "last.ckpt"), (RecordWriter, "write", "run")])
def test_a_full_disk(command, monkeypatch, owner, name, file):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    @contextmanager
    def failure():
        with monkeypatch.context() as patch, before_each_call(lambda *_: patch.setattr(owner, name, full)):
            yield

    message = stopped_then_failing(command, failure(), tiny("run", "--run.positions", 100_000))
    assert f"{file}: can't be written: No space" in message


@pytest.mark.parametrize("cause", ["a.binpack: No such file", "a thread of the loader failed: ZeroDivisionError"])
def test_data_that_fails_in_mid_run_stops_it_and_loses_nothing(command, monkeypatch, cause):
    Path("a.binpack").write_bytes(SAMPLE.read_bytes())
    arguments = tiny(
        "run", "--data.threads", 1, data={"train": ["a.binpack"]}, run={"batch_size": 16384, "positions": 3e6}
    )
    reached = []
    with monkeypatch.context() as patch:

        def fail(module, call):
            reached.append(module.progress.steps + len(call.boards))
            if "thread" in cause:
                patch.setattr(sources, "standardize", lambda _: 1 / 0)
            else:
                Path("a.binpack").unlink(missing_ok=True)

        with before_each_call(fail):
            assert cause in command.error(*arguments)
    assert checkpoint("run")["progress"]["steps"] == reached[-1]
    Path("a.binpack").write_bytes(SAMPLE.read_bytes())
    assert "Resuming after" in command(*arguments, "--run.time_limit_seconds", 0, status=130)
