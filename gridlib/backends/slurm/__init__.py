"""Jobs on a Slurm cluster. Only this package knows Slurm's commands, variables and log lines.

`backend.py` is the launcher's side, and `node/job.py` the job's.
"""
