# With a PSQT, wide accumulators, and a file of its own.
model:
  inputs:
    kings:
      king_buckets: |
        0 0 1 1 2 2 3 3
        4 4 4 4 4 4 4 4
        4 4 4 4 4 4 4 4
        4 4 4 4 4 4 4 4
        5 5 5 5 5 5 5 5
        5 5 5 5 5 5 5 5
        5 5 5 5 5 5 5 5
        5 5 5 5 5 5 5 5
      merge_kings: true
      factorizer: true
    pairs: {kind: pawn_pairs, type: int8}
  accumulator: {width: 12, scale: 512, activation: relu, shift: 2}
  layers:
    a: {outputs: 6, type: int8, activation: screlu, shared: true}
    b: {outputs: 12, type: int16, scale: 100, activation: gated, gate: crelu}
    c: {outputs: 6, type: int32, scale: 256, divisor: 3, activation: relu, add: a, input: [b, a]}
    output: {outputs: 1, type: int8}
  buckets: 5
  bucket_table: [0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 4, 4, 4, 4, 4, 4, 2, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3, 3, 3]
  psqt: true
export:
  header: 4e 4e 01
  rounding: truncate
  align: 4096
  fields:
    - {tensor: output_bias, align: 16}
    - {tensor: output_weight, type: int16, axes: [input, output, bucket], rounding: round}
    - {tensor: kings_weight, part: shared, scale: 2}
    - {tensor: kings_weight, part: own, axes: [column, row]}
    - pairs_weight
    - accumulator_bias
    - {tensor: kings_psqt, axes: [bucket, row]}
    - pairs_psqt
    - {tensor: a_weight, type: float32}
    - a_bias
    - {tensor: b_weight, align: 64}
    - b_bias
    - c_weight
    - c_bias
