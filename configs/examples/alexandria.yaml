# Alexandria's net, as of May 2026, as the raw floats that it quantizes itself.
# Its training settings aren't published; these are those of buckets-1024.
# Name the data with --data.train games.binpack.
model:
  inputs:
    pieces:
      king_buckets: [  # files a to d, from the first rank
        0, 1, 2, 3,
        4, 5, 6, 7,
        8, 9, 10, 11,
        8, 9, 10, 11,
        12, 12, 13, 13,
        12, 12, 13, 13,
        14, 14, 15, 15,
        14, 14, 15, 15,
      ]
      mirror: true
      factorizer: true
  accumulator: {width: 1536, scale: 255, activation: pairwise, shift: 10}
  layers:
    l1: {outputs: 16, type: int8, scale: 64, bias_type: float32, activation: dual}
    l2: {outputs: 32, activation: screlu}
    output: {outputs: 1}
  buckets: 8
  bucket_function: alexandria.py:bucket
  eval_scale: 362
export:
  layout: raw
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
