"""Tables and curves, as plain data."""
