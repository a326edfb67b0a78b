# Step 4: ten sets of inputs, chosen by the king's square, which learn what they have in common together.
# Then buckets-1024.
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
  accumulator: {width: 1024, scale: 255, activation: screlu}
  layers:
    output: {outputs: 1, type: int16, scale: 64, bias_type: int16}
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
  positions: 64_000_000_000
  batch_size: 16384
