#!/bin/bash

# Parameters
#SBATCH --array=0-1
#SBATCH --chdir=/home/user/project
#SBATCH --job-name=cluster.66378b7950399460f
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --ntasks-per-node=1
#SBATCH --open-mode=append
#SBATCH --output=/home/user/project/outputs/batches/66378b7950399460f/%a.log
#SBATCH --requeue
#SBATCH --signal=B:USR2@90

# setup
trap '' SIGUSR2
export SLURM_EXPORT_ENV=ALL
export PYTHONPATH=/home/user/gridlib

# command
export SUBMITIT_EXECUTOR=slurm
exec /home/user/venv/bin/python -u -m gridlib.worker job /home/user/project/outputs 66378b7950399460f
