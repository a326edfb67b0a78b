"""Training steps outside a run."""

import copy

import torch

from nnue.features.batch import Expander
from nnue.training.loss import Loss, Targets
from nnue.training.optimizer import Optimizer
from nnue.training.schedule import Clock, Schedule
from nnue.training.settings import build_config

FULL_LOSS = {
    "loss.start_lambda": 0.7,
    "loss.asymmetry": 0.3,
    "loss.weight_boost": 3.0,
    "loss.endgame_reduction": 0.4,
    "loss.lambda_jitter": 0.1,
}


def make_step(kind, network, device, use_cuda, kernels, **keys):
    """A step on a copy of the network. `keys` are those of a config."""
    network, config = copy.deepcopy(network).to(device), build_config({"schedule.warmup_steps": 0} | keys)
    loss = Loss(config.loss, network.description, device)
    expand = Expander(network.description.inputs, device, use_cuda)
    step = kind(network, Optimizer(network, config.optimizer).to(device), loss, expand, kernels)
    step.config = config
    return step


def settings(step, count=1):
    """Those of a run's first steps."""
    return torch.tensor(Schedule(Clock.of(step.config)).advance(step.config, count), device=step.expand.device)


def spread(records, count):
    return records[:: len(records) // count][:count].copy()


def predict(step, features):
    return step.judge(features, torch.ones(len(Targets._fields), len(features.bucket), device=step.expand.device))[0]
