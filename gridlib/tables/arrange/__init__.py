"""Step 3 of a table: from a Table and its options to the rows and columns that are shown."""
