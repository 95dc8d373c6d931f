"""Telling a rank where it stands and where the ranks meet, through torchrun's variables."""

import socket
from typing import NamedTuple

RANK_VARIABLES = ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")


class Place(NamedTuple):
    rank: int
    world_size: int
    local_rank: int
    local_size: int

    def variables(self) -> dict[str, str]:
        """A lone process gets none, or libraries would look for others."""
        if self.world_size == 1:
            return {}
        return dict(zip(RANK_VARIABLES, map(str, self), strict=True))


def places_on_one_host(size: int) -> list[Place]:
    return [Place(rank, size, rank, size) for rank in range(size)]


def rendezvous(host: str = "127.0.0.1") -> dict[str, str]:
    with socket.socket() as probe:
        probe.bind(("", 0))
        return {"MASTER_ADDR": host, "MASTER_PORT": str(probe.getsockname()[1])}
