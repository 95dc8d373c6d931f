"""Histories, and the tables and curves that are made of them, as plain data."""
