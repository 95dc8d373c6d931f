"""Step 1 of a table: from the history of each XP to its metrics."""
