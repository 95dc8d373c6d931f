"""One start of an XP's program: its claim, its ranks, its Link and its outcome."""
