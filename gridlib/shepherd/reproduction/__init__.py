"""Running a completed XP again, apart from its store. Start at `reproduction.py`."""
