# Pawnocchio's net of July 2026, which is all integers, with its three stages as one schedule. The threats and pawn
# pairs are in Stockfish's order and the head rounds in its own way, so the file isn't the engine's.
# Name the data with --data.train games.binpack.
model:
  inputs:
    pieces:
      king_buckets: [  # files a to d, from the first rank
        0, 1, 2, 3,
        4, 5, 6, 7,
        8, 8, 9, 9,
        10, 10, 11, 11,
        12, 12, 13, 13,
        12, 12, 13, 13,
        14, 14, 15, 15,
        14, 14, 15, 15,
      ]
      mirror: true
      factorizer: true
    threats: {kind: threats, mirror: true, type: int8, clip: 0.498}
    pawn_pairs: {kind: pawn_pairs, mirror: true, type: int8, clip: 0.498}
  accumulator: {width: 768, scale: 255, activation: pairwise, shift: 9}
  layers:
    l1: {outputs: 16, type: int8, scale: 128, activation: dual, shift: 2}
    l2: {outputs: 32, type: int32, scale: 64, activation: crelu, shift: 0}
    output: {outputs: 1, type: int32, scale: 64}
  buckets: 8
  eval_scale: 400
loss:
  sparsity: 0.005
optimizer:
  bias_correction: false
  weight_decay: 0.01
  clip: 1.98
  tensors:
    l1_weight: {clip: 0.99}
schedule:
  warmup_steps: 0
  learning_rate:
    - {positions: 5e9, start: 1e-4, end: 5e-3}
    - {positions: 5e9, end: 1e-4}
    - {positions: 8e10, start: 1e-3, end: 1e-6}
    - {start: 1e-5, end: 1e-7}
  wdl:
    - {positions: 1e10, start: 0.2}
    - {positions: 8e10, end: 0.5}
    - {start: 1}
run:
  positions: 110_000_000_000
  batch_size: 16384
