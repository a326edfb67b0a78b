# A first net for Stockfish 15.1, from the sample that ships with the project. Two CPU cores are enough.
model:
  net: stockfish-15.1
data:
  train: ["shipped:sample.binpack"]
  validation_share: 0.03
run:
  positions: 1_500_000
  batch_size: 4096
  validate_every: 250_000
optimizer:
  learning_rate: 0.001
