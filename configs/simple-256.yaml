# (768 -> 256) x 2 -> 1 with SCReLU: the net and the file of bullet's simple example. Step 1 of 6; then simple-1024.
# Name the data with --data.train games.binpack.
model:
  inputs:
    pieces: {kind: pieces}
  accumulator: {width: 256, scale: 255, activation: screlu}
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
  decay: step
  step_positions: 1_800_000_000
  step_factor: 0.1
run:
  positions: 4_000_000_000
  batch_size: 16384
