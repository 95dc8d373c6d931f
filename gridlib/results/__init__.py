"""How XPs stand, their histories, and the tables and curves made of both, as plain data."""
