"""Step 5: a pass, then a Table, again and again; and following a log."""
