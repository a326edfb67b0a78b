import numpy as np
import pytest
import torch

from nnue.errors import UserError
from nnue.files import write_atomically
from nnue.model import presets
from nnue.netfile.checkpoint import write_net
from nnue.netfile.convert import load_net
from tests.support.nets import narrowed, random_net


@pytest.fixture
def saved(tmp_path):
    net = random_net(narrowed("19"))
    write_net(net, tmp_path / "a.ckpt")
    return net, tmp_path / "a.ckpt"


def test_a_checkpoint_describes_itself(saved, sample_records, monkeypatch):
    net, path = saved
    monkeypatch.setattr(presets, "preset", None)
    opened, records = load_net(path), sample_records[::5000].copy()
    assert opened.description is not net.description
    assert np.array_equal(opened.evaluate(records), net.evaluate(records))


def test_cut_off_foreign_and_newer_checkpoints(saved):
    _, path = saved
    checkpoint, data = torch.load(path), path.read_bytes()
    checkpoint["nnue"]["format_version"] += 1
    for content, message in [(checkpoint, "upgrade nnue"), ({"weights": 1}, "not a checkpoint of this trainer")]:
        torch.save(content, path)
        with pytest.raises(UserError, match=message):
            load_net(path)
    path.write_bytes(data[: len(data) // 2])
    with pytest.raises(UserError, match="damaged or cut off"):
        load_net(path)


def test_a_checkpoint_that_lacks_a_tensor(saved):
    _, path = saved
    checkpoint = torch.load(path)
    del checkpoint["nnue"]["weights"]["dense1_bias.own"]
    torch.save(checkpoint, path)
    with pytest.raises(UserError, match="damaged"):
        load_net(path)


def test_a_refused_export_leaves_no_file(saved, command, tmp_path):
    _, path = saved
    checkpoint = torch.load(path)
    checkpoint["nnue"]["weights"]["dense1_weight.own"][0, 0] = 3
    torch.save(checkpoint, path)
    assert "dense1_weight can't be stored" in command.error("serialize", path, "a.nnue")
    assert list(tmp_path.iterdir()) == [path]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(UserError, match="a: can't be written: No space"), write_atomically(tmp_path / "a") as file:
        file.write(b"new")
        raise OSError(28, "No space left on device")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_full_disk_while_saving_is_one_message(saved, tmp_path):
    resource = pytest.importorskip("resource")
    net, path = saved
    before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5_000_000, limits[1]))
    try:
        with pytest.raises(UserError, match="can't be written: File too large"):
            write_net(net, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == before


def test_format_1_opens(tmp_path):
    """It held the description as a list of objects, the last of which named a Stockfish net."""
    net = random_net(presets.preset("small"))
    write_net(net, tmp_path / "a.ckpt")
    entry = torch.load(tmp_path / "a.ckpt")["nnue"]
    entry |= {"format_version": 1, "description": [{"class": "Description", "fields": {"name": "stockfish-small"}}]}
    torch.save({"nnue": entry}, tmp_path / "old.ckpt")
    opened = load_net(tmp_path / "old.ckpt")
    assert all(np.array_equal(opened.tensors[name], tensor) for name, tensor in net.tensors.items())
