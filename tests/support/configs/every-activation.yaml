# Odd sizes, and floats and integers in turn.
model:
  inputs: {pieces: {mirror: true}}
  accumulator: {width: 22, activation: pairwise, shift: 8}
  layers:
    a: {outputs: 7, type: int16, scale: 512, bias_type: float32, activation: hardswish, bucketed: false}
    b: {outputs: 14, activation: gated, gate: sigmoid, add: a, shared: true}
    c: {outputs: 3, activation: dual, bucketed: false}
    d: {outputs: 6, activation: tanh, add: [c]}
    e: {outputs: 10, type: int8, input_scale: 4096, activation: pairwise}
    f: {outputs: 5, activation: relu, input: [e, b]}
    g: {outputs: 5, activation: screlu, add: [e, f]}
    output: {outputs: 1, input: [g, d]}
  buckets: 3
