"""A machine with an NVIDIA card never trains on its CPU unasked."""

import sys
from importlib import metadata

import pytest
import torch

from nnue.errors import UserError
from nnue.kernels import choice


@pytest.fixture
def machine(monkeypatch):
    def pretend(card, cuda, usable, packages=()):
        monkeypatch.setattr(choice, "nvidia_card", lambda: card)
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: usable)
        monkeypatch.setattr(metadata, "distributions", lambda name: [name] * (name in packages))
        monkeypatch.setitem(sys.modules, "cupy", None)

    choice.require_cupy.cache_clear()
    return pretend


@pytest.mark.parametrize(
    ("state", "message"),
    [
        (("NVIDIA H100", None, False), "NVIDIA H100, but PyTorch .* built without CUDA.*pip install torch"),
        (("NVIDIA H100", "13.0", False), "Update the NVIDIA driver"),
        (("NVIDIA H100", "13.0", True), "isn't installed. Run: pip install cupy-cuda13x"),
        (("NVIDIA H100", "12.8", True, ["cupy-cuda13x"]), "pip uninstall -y cupy-cuda13x .*pip install cupy-cuda12x"),
        (("NVIDIA H100", "13.0", True, ["cupy-cuda12x", "cupy-cuda13x"]), "pip uninstall -y cupy-cuda12x"),
    ],
)
def test_an_unusable_card_stops_with_the_way_out(machine, state, message):
    machine(*state)
    with pytest.raises(UserError, match=message):
        choice.find_device("auto")
    assert choice.find_device("cpu").type == "cpu"


def test_without_a_card(machine):
    machine(None, "13.0", False)
    assert choice.find_device("auto").type == "cpu"
    with pytest.raises(UserError, match="no NVIDIA card"):
        choice.find_device("cuda")


@pytest.mark.skipif(sys.platform == "win32", reason="nvidia-smi is a script")
def test_the_card_is_found_through_the_driver_unless_it_is_hidden(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho NVIDIA T4\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert choice.nvidia_card() == "NVIDIA T4"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert choice.nvidia_card() is None
