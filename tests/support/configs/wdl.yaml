model:
  inputs: {pieces: }
  accumulator: {width: 16, activation: crelu}
  layers:
    hidden: {outputs: 8, activation: sigmoid}
    output: {outputs: 3, activation: wdl}
  buckets: 2
loss:
  cross_entropy: 0.1
optimizer:
  tensors: {output_weight: {clip: 7}}
export:
  fields:
    [pieces_weight, accumulator_bias, hidden_weight, hidden_bias, {tensor: output_weight, type: int16, scale: 4096}, output_bias]
