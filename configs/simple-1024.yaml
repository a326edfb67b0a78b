# Step 2: a wider accumulator, trained for longer. Then output-buckets-1024.
# Name the data with --data.train games.binpack.
model:
  inputs:
    pieces: {kind: pieces}
  accumulator: {width: 1024, scale: 255, activation: screlu}
  layers:
    output: {outputs: 1, type: int16, scale: 64, bias_type: int16}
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
  positions: 16_000_000_000
  batch_size: 16384
