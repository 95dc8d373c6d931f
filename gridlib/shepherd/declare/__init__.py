"""Step 1 of a pass: run the explorer."""
