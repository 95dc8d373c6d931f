"""Looking after a store: freeing its disk, and restoring from its trash."""
