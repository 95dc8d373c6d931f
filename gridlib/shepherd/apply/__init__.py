"""Step 4 of a pass: change the store and the queue."""
