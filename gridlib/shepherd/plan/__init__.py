"""Step 3 of a pass: decide. Nothing here uses a file, a scheduler or a clock."""
