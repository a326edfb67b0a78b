# All that a user can write in Python.
model:
  inputs:
    pieces: {function: functions.py:piece, rows: 1536, material: functions.py:material, factorizer: true}
    threats: {kind: threats, function: functions.py:threat, rows: 144, mirror: true, factorizer_function: functions.py:shared}
    pairs: {kind: pawn_pairs, function: functions.py:pair, rows: 64}
  accumulator: {width: 16, activation: pairwise, shift: 9}
  head: functions.py:head
  buckets: 256
  bucket_function: functions.py:bucket
export:
  layout: raw
