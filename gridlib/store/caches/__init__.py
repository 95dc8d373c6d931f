"""What only saves time. Any of it can be deleted."""
