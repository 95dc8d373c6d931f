"""Showing how XPs are doing. One row model is behind every view."""
