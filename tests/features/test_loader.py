import torch

import nnue
from tests.support.games import SAMPLE, random_game, to_records, write_binpack


def test_an_epoch_feeds_a_sparse_layer(device):
    loader = nnue.Loader(SAMPLE, batch_size=30_000, device=device)
    layer = nnue.SparseLinear(loader.num_features, 4, device=loader.device)
    batches = list(loader)
    assert {len(batch.score) for batch in batches[:-1]} == {30_000}
    batch = batches[0]
    assert batch.our_indices.shape == batch.their_values.shape == (30_000, 32)
    assert {tensor.device.type for tensor in batch} == {device}
    assert torch.equal(batch.bucket, (batch.our_values.sum(1).long() - 1) // 4)
    assert torch.corrcoef(torch.stack([batch.score.clamp(-500, 500), batch.result]))[0, 1] > 0.4
    assert torch.equal(layer(batch.indices, batch.values)[1], layer(batch.their_indices, batch.their_values))
    assert not torch.equal(next(iter(loader)).score, batch.score)  # the next epoch
    assert torch.equal(next(iter(nnue.Loader([str(SAMPLE)], 30_000, device="cpu"))).indices, batch.indices.cpu())
    assert 0 < sum(len(batch.score) for batch in loader.validation()) < 30_000


def test_a_config_sets_the_filters(tmp_path):
    turns = random_game(0, 10)
    path = write_binpack(tmp_path / "a.binpack", to_records(turns))
    config = nnue.DataConfig(train=[str(path)], filters=nnue.FilterConfig(capture=False, check=False, min_ply=4))
    loader = nnue.Loader(config, batch_size=4, device="cpu")
    assert sorted(score for batch in loader for score in batch.score.tolist()) == sorted(turn[2] for turn in turns[4:])
    assert list(loader.validation()) == []
