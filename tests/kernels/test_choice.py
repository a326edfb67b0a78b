"""A machine with an NVIDIA card never trains on its CPU unasked."""

import sys
from importlib import metadata

import pytest
import torch

from nnue.errors import UserError
from nnue.kernels import choice
from tests.support.runs import summary, tiny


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


def test_each_need_gets_the_first_kernels_that_can_serve_it(monkeypatch):
    cpu, need = torch.device("cpu"), choice.Need
    assert choice.choose_kernels(need(cpu)).name == "Numba" and choice.choose_kernels(
        need(cpu)
    ) is choice.choose_kernels(need(cpu))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "AMD Radeon")
    monkeypatch.setattr(torch.version, "cuda", None)
    for each, reason in [
        (need(cpu, torch.float64), "not torch.float64"),
        (need(cpu, first_outputs=257), "256 first outputs or fewer"),
        (need(torch.device("mps")), "for NVIDIA cards and CPUs, and this is mps"),
        (need(torch.device("cuda", 99)), "this is AMD Radeon"),
    ]:
        assert not choice.choose_kernels(each).is_tuned and reason in choice.choose_kernels(each).reason


@pytest.mark.gpu
def test_a_card_of_amds_trains_on_the_reference(command, monkeypatch):
    """An NVIDIA card stands in for it."""
    torch.cuda.init()
    torch.cuda.device_count()  # it is kept, or else PyTorch would ask AMD's library
    monkeypatch.setattr(torch.version, "cuda", None)
    monkeypatch.setattr(torch.version, "hip", "7.0")
    choice.choose_kernels.cache_clear()
    out = command(*tiny("run", "--run.device", "auto"))
    choice.choose_kernels.cache_clear()
    assert "plain PyTorch, because the tuned kernels are for NVIDIA" in out
    assert summary("run")["validation_loss"] < summary("run")["validation_loss_start"]
