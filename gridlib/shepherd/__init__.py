"""Observing XPs, planning what to change, and applying the plan."""
