"""This process's place among those that run one XP."""

import os


def current_rank() -> int:
    """Workers export torchrun's variables, so that one convention serves every launcher."""
    return int(os.environ.get("RANK", "0")) if "WORLD_SIZE" in os.environ else 0
