"""Freeing what no grid holds, and taking back what was set aside."""
