"""Passes: `declare`, `observe`, `plan` and `apply`, which `passes` runs one after another."""
