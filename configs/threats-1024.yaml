# Step 6: a second block of inputs, for the men that attack or defend each other.
# Name the data with --data.train games.binpack.
model:
  inputs:
    pieces:
      king_buckets: [  # files a to d, from the first rank
        0, 1, 2, 3,
        4, 4, 5, 5,
        6, 6, 6, 6,
        7, 7, 7, 7,
        8, 8, 8, 8,
        8, 8, 8, 8,
        9, 9, 9, 9,
        9, 9, 9, 9,
      ]
      mirror: true
      factorizer: true
    threats: {kind: threats, mirror: true, type: int8, clip: 0.498}
  accumulator: {width: 1024, scale: 255, activation: pairwise, shift: 9}
  layers:
    l1: {outputs: 16, type: int8, scale: 64, bias_type: float32, activation: screlu}
    l2: {outputs: 32, activation: screlu}
    output: {outputs: 1}
  buckets: 8
  eval_scale: 400
loss:
  wdl: 0.75
optimizer:
  learning_rate: 0.001
  bias_correction: false
  weight_decay: 0.01
  clip: 1.98
schedule:
  final_factor: 0.00243
run:
  positions: 80_000_000_000
  batch_size: 16384
