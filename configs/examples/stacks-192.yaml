# A net like those that Stockfish is heading for: no PSQT, king blocks that depend on the material, 192 layer stacks
# and a head with skips, each from a function in stacks_192.py. The rules for blocks and stacks are our own.
# Name the data with --data.train games.binpack.
model:
  inputs:
    kings:
      function: stacks_192.py:king_block
      material: stacks_192.py:material
      rows: 67584
      factorizer_function: stacks_192.py:any_block
      type: int8
    threats: {kind: threats, mirror: true, type: int8}
    pawn_pairs: {kind: pawn_pairs, mirror: true, type: int8}
  accumulator: {width: 1024, scale: 256, ceiling: 255, activation: pairwise, shift: 9}
  head: stacks_192.py:head
  buckets: 192
  bucket_function: stacks_192.py:stack
  eval_scale: 600
loss:
  name: win_rate
run:
  positions: 100_000_000_000
  batch_size: 65536
