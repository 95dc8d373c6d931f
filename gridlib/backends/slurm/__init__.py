"""Jobs on Slurm. Only this folder knows Slurm's commands, replies and log lines."""
