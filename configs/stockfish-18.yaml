# The big net of Stockfish 18: threats + HalfKAv2_hm -> 1024 -> 16 -> 32 -> 1.
# Name the data with --data.train games.binpack. `nnue train --help` lists every key.
model:
  net: stockfish-18
run:
  positions: 10_000_000_000
  batch_size: 16384
optimizer:
  learning_rate: 0.001
