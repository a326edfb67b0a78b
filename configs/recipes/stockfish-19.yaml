# Stockfish's recipe of October 2026 (vondele/nettest, threats.yaml at 006bd08), on the net of Stockfish 19: 601 billion
# positions of pretraining, and 43 billion of fine-tuning.
#
# It expects these public data sets from huggingface.co/datasets, over 800 GB of binpack, in one folder:
#   vondele/from_kaggle_1_relabel      leela96-filt-v2, splits 0 to 4
#   vondele/from_kaggle_2_relabel      T60T70wIsRightFarseerT60T74T75T76, splits 0 to 4
#   vondele/master-binpacks_relabel    nodes5000pv2_UHO, wrongIsRight_nodes5000pv2, multinet_pv-2, dfrc_n5000
#   vondele/linrock_relabel_1          Leela's test60 and test77 to test80, November 2021 to November 2022
#   vondele/linrock_relabel_2          test80, January to December 2023 (the recipe names December twice)
#   xushawn/test80-bt4-relabel         test80, January and February 2024
#   vondele/rescored                   tb5dtm
#
#   python train.py --config recipes/stockfish-19 --data.train THAT_FOLDER
model:
  net: stockfish-19
run:
  positions: 601_295_421_440  # 560 * 2^30
  batch_size: 131072
data:
  # The recipe skips 3 of 4 positions at random, which only parts those of one game. Shuffling 4 times as many parts
  # them as well, with the same distribution and a quarter of the decoding.
  shuffle_positions: 32_000_000
  filters:
    min_ply: 19
    win_rate: true
    soft_plies: [0, 22, 25.5, 29.5, 32]
    soft_ply_keep: [0.025, 0.05, 0.2, 0.8, 1]
    piece_count_weights: [-0.2, 0.45, 1, 0.95, 0.75]
loss:
  exponent: 2.43404
  asymmetry: 0.228669
  in_offset: 285.271
  in_scaling: 295.654
  out_offset: 289.126
  out_scaling: 379.987
  start_lambda: 1
  lambda_steps: 5_052_000
  lambda_cycle: -0.3
  lambda_cycle_warmup: 0.25
  lambda_jitter: 0.0035
  lambda_drift: 0.007
  lambda_drift_decay: 0.999
  noise_follows_cycle: true
optimizer:
  name: adamw
  learning_rate: 4.0e-4
  shared_dense_decay: 4.0e-5
  max_gradient_norm: 2
schedule:
  decay: one_cycle
  cycle_steps: 5_108_000
  cycle_warmup: 0.05
  start_divisor: 25
  final_divisor: 1000
stages:
  - {}  # pretraining, as above
  - run:
      positions: 42_949_672_960  # 40 * 2^30
      batch_size: 65536
      keep_schedule: true
    loss:
      endgame_reduction: 0.05
