model:
  inputs: {pieces: }
  accumulator: {width: 32}
  layers:
    output: {outputs: 1, type: int16, bias_type: int16}
