"""Whole runs of a tiny net, in this process or in others."""

import json
import multiprocessing
import os
import signal
import sys
from functools import cache
from pathlib import Path
from unittest.mock import patch

import torch
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from nnue.cli.main import main
from nnue.training.module import NnueModule
from tests.support.games import ROOT, SAMPLE

TINY = {
    "model": {
        "inputs": {"pieces": {"king_buckets": [0] * 8 + [1] * 24, "mirror": True, "factorizer": True}},
        "accumulator": {"width": 48, "activation": "pairwise", "shift": 9},
        "layers": {"hidden": {"outputs": 8, "type": "int8", "activation": "crelu", "shared": True}, "output": {}},
        "buckets": 4,
        "psqt": True,
    },
    "data": {"train": [str(SAMPLE)], "shuffle_positions": 50_000},
    "run": {"positions": 20_000, "batch_size": 500, "device": "cpu"},
}


def tiny(folder, *flags, **sections):
    """The arguments of a run. `sections` add to the config's, or are its stages."""
    config = TINY | {name: TINY[name] | part if name in TINY else part for name, part in sections.items()}
    Path("tiny.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    return ["train", "--config", "tiny.yaml", *["--run.dir", str(folder)] * bool(folder), *map(str, flags)]


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_text())


def net(folder, name="final"):
    return Path(folder, f"{name}.bin").read_bytes()


def checkpoint(folder, name="last"):
    return torch.load(Path(folder, f"{name}.ckpt"), weights_only=True)


def events(folder):
    return EventAccumulator(str(folder), {"scalars": 0, "histograms": 0, "images": 0}).Reload()


def curve(folder, tag):
    return {event.step: event.value for event in events(folder).Scalars(tag)}


def before_each_call(action):
    """`action(module, call)`, while this context is open."""
    training_step = NnueModule.training_step

    def preceded(self, call, index):
        action(self, call)
        training_step(self, call, index)

    return patch.object(NnueModule, "training_step", preceded)


def signalled_at(steps, number=signal.SIGTERM):
    return before_each_call(lambda module, _: module.progress.steps >= steps and signal.raise_signal(number))


def _child(arguments, folder, variables, log, prepare):
    os.chdir(folder)
    os.environ.update(variables)
    with Path(log).open("a") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    if prepare:
        prepare()
    sys.exit(main(arguments))


@cache
def _forking():
    """From a process that has the imports behind it."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.support.runs", "nnue.training.run", "nnue.training.ranks.launch"])
    with patch.dict(os.environ, PYTHONPATH=os.pathsep.join([str(ROOT), *sys.path])):
        first = context.Process()
        first.start()
    first.join()
    return context


def start(arguments, log="log", prepare=None, **variables):
    """The command in a process of its own, which first calls `prepare`."""
    process = _forking().Process(target=_child, args=(arguments, Path.cwd(), variables, log, prepare))
    process.start()
    return process


def status(process, seconds=240):
    process.join(seconds)
    process.kill()
    return process.exitcode


def die(steps, moment):
    """By SIGKILL, from so many steps on: at a 'call', or at an audit event on a file, as (event, part of name)."""
    reached = []

    def at_call(module, call):
        if module.progress.steps + len(call.boards) >= steps:
            reached.append(True)
            if moment == "call":
                os.kill(os.getpid(), signal.SIGKILL)

    def at_file(event, arguments):
        if reached and event == moment[0] and moment[1] in str(arguments[0]):
            os.kill(os.getpid(), signal.SIGKILL)

    before_each_call(at_call).start()
    if moment != "call":
        sys.addaudithook(at_file)


def note_calls(path):
    """Write down each call's positions and schedule."""

    def note(module, call):
        with Path(path).open("ab") as file:
            file.write(call.boards.cpu().numpy().tobytes() + repr(module.schedule).encode())

    before_each_call(note).start()
