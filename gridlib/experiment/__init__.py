"""One experiment: its identity, its metrics, its resources and its attempts."""
