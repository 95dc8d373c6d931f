"""What runs inside a job: its supervisor, and what that starts through srun."""
