"""Step 2 of a table: from statuses and metrics to a Table, with a Row for each XP."""
