"""The table for a paper: a config for each cell, its test, and the words around it."""
