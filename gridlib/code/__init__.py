"""The user's code: what git knows of it, and the snapshots that jobs run from."""
