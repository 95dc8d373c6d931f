"""Step 2 of a pass: read."""
