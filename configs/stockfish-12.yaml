# Stockfish 12 and 13: HalfKP -> 256 -> 32 -> 32 -> 1.
# Name the data with --data.train games.binpack. `nnue train --help` lists every key.
model:
  net: stockfish-12
run:
  positions: 10_000_000_000
  batch_size: 16384
optimizer:
  learning_rate: 0.001
