# Viridithas's net of August 2026, with the training of its experiment of May. The threats and pawn pairs are in
# Stockfish's order and the two kings share a plane, so the file isn't in the engine's order.
# Name the data with --data.train games.binpack.
model:
  inputs:
    pieces:
      king_buckets: [  # files a to d, from the first rank
        0, 1, 2, 3,
        4, 5, 6, 7,
        8, 9, 10, 11,
        8, 9, 10, 11,
        12, 12, 13, 13,
        12, 12, 13, 13,
        14, 14, 15, 15,
        14, 14, 15, 15,
      ]
      mirror: true
      merge_kings: true
      factorizer: true
    threats: {kind: threats, mirror: true, type: int8, clip: 0.498}
    pawn_pairs: {kind: pawn_pairs, mirror: true, type: int8, clip: 0.498}
  accumulator: {width: 1024, scale: 255, activation: pairwise, shift: 9}
  layers:
    l1: {outputs: 32, type: int8, scale: 64, bias_type: float32, activation: hardswish}
    l2: {outputs: 64, activation: gated, gate: hardswish, add: l1, shared: true}
    output: {outputs: 1, shared: true}
    # For its win/draw/loss head, use this and loss.cross_entropy: 0.1
    # output: {outputs: 3, activation: wdl, shared: true}
  buckets: 8
  eval_scale: 240
export:
  layout: raw
data:
  filters:
    random_skip: 0.9
loss:
  sparsity: 0.005
optimizer:
  learning_rate: 0.001
  bias_correction: false
  weight_decay: 0.01
  clip: 1.98
  beta1: 0.99
schedule:
  warmup_steps: 1200
  learning_rate:
    - {end: 2.4e-6, shape: cosine}
  wdl:
    - {start: 0.4, end: 1}
run:
  positions: 80_000_000_000
  batch_size: 65536
