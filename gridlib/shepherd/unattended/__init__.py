"""Passes with nobody watching. A job starts them when its XP has ended."""
