name: DEFAULT
runner: fit
slurm: {time_limit: 60, cpus_per_task: 2}
scheduler: {reps_per_version: 2, agents_per_job: 2}
training: {learning_rate: 0.1, out: "{tmp}/{delta_desc}"}
---
name: Rates
import: $
grid: {training.learning_rate: [0.1, 0.01]}
ablative: {training.out: [a]}
