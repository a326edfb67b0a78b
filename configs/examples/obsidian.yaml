# Obsidian's net and file, as of June 2025. Build the engine with: make EVALFILE=final.bin
# Its training settings aren't published; these are those of buckets-1024.
# Name the data with --data.train games.binpack.
model:
  inputs:
    pieces:
      king_buckets: [  # files a to d, from the first rank
        0, 1, 2, 3,
        4, 5, 6, 7,
        8, 8, 9, 9,
        10, 10, 10, 10,
        11, 11, 11, 11,
        11, 11, 11, 11,
        12, 12, 12, 12,
        12, 12, 12, 12,
      ]
      mirror: true
      factorizer: true
  accumulator: {width: 1536, scale: 255, activation: pairwise, shift: 9}
  layers:
    l1: {outputs: 16, type: int8, scale: 128, bias_type: float32, activation: dual}
    l2: {outputs: 32, activation: crelu}
    output: {outputs: 1}
  buckets: 8
  eval_scale: 400
export:
  fields:
    - pieces_weight
    - accumulator_bias
    - {tensor: l1_weight, axes: [bucket, input, output]}
    - l1_bias
    - {tensor: l2_weight, axes: [bucket, input, output]}
    - l2_bias
    - output_weight
    - output_bias
  align: 64
loss:
  wdl: 0.75
optimizer:
  learning_rate: 0.001
  bias_correction: false
  weight_decay: 0.01
  clip: 1.98
  tensors:
    l1_weight: {clip: 0.99}
schedule:
  final_factor: 0.00243
run:
  positions: 80_000_000_000
  batch_size: 16384
