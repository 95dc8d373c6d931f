"""Looking after a store: freeing its disk, restoring from its trash, and reproducing an XP."""
