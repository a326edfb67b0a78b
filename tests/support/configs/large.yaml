# Too much for one kernel.
model:
  inputs: {pieces: }
  accumulator: {width: 16, activation: crelu}
  layers:
    a: {outputs: 96, type: int8, activation: crelu}
    b: {outputs: 300, type: int8, activation: crelu}
    output: {outputs: 1}
  buckets: 4
