# For examples/train.py: gridlib grid examples/sweeps/widths.yaml:Widths
name: DEFAULT
slurm:
  name: digits_{config[name]}
  time_limit: 10
  cpus_per_task: 2
  memory_per_cpu: 1000
scheduler:
  agents_per_job: 2
  reps_per_agent: 2
epochs: 10
---
name: Widths
import: $
lr: 0.01
grid:
  width: [16, 64]
ablative:
  lr: [0.001]
