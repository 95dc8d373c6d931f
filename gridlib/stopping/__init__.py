"""Stopping rules and rungs. They use no file and no clock."""
