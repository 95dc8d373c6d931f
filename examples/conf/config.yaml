defaults:
  - _self_
  - model: linear

seed: 0
epochs: 10

gridlib:
  dir: outputs/hydra

slurm:
  time: 10
  mem: 1
