"""Slurm's options, commands and replies."""
