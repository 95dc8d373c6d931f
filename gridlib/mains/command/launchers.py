"""Commands that start their own ranks, such as torchrun. They can join several nodes."""

import os
import re
from collections.abc import Sequence

from ...backends.slurm import variables
from ...errors import UsageError
from ...experiment.attempt.distrib_spec import get_distrib_spec
from ...store.files import read_tail

_TORCHRUN = r"torchrun|torch\.distributed\.(?:run|launch)"
_LAUNCHER = re.compile(
    rf"(?<![\w.-])({_TORCHRUN}|accelerate launch|accelerate\.commands\.launch)(?![\w./-])"
    # Many environments and options have this one's name, so it must stand where a program does.
    r"|^(\w+=\S* |env |exec |srun |\w+ run |.* -m )*(\S*/)?deepspeed(\.launcher\.runner)?( |$)"
)


def starts_ranks(command: Sequence[str]) -> bool:
    """Whether it runs a launcher, or names a shell script that does."""
    lines = " ".join(command), *_script_lines(command)
    parts = (" ".join(part.split()) for line in lines for part in re.split(r"&&|[;|]", line))
    runs = (part for part in parts if not re.match(r"(echo|pip3?|which) ", part))
    return any(_LAUNCHER.search(part.partition(".py ")[0]) for part in runs)


def traps_signals(command: Sequence[str]) -> bool:
    return any(line.startswith("trap ") for line in _script_lines(command))


def launcher_variables(command: Sequence[str]) -> dict[str, str]:
    """Over several nodes, torchrun reads its place from these, unless its options say otherwise."""
    spec = get_distrib_spec()
    text = " ".join([*command, *_script_lines(command)])
    if spec.world_size == 1 or spec.world_size != spec.num_nodes:
        return {}
    stays_alone = re.search(r"--standalone|--nnodes[= ]1\b", text) or not re.search(_TORCHRUN, text)
    if stays_alone and not re.search(f"RANK|{variables.PREFIX}|rdzv", text):
        raise UsageError(
            f"This command would train once on each of the {spec.num_nodes} nodes. Use torchrun, "
            "without --standalone, or a script that passes $RANK and $MASTER_ADDR on."
        )
    names = {"NNODES": "WORLD_SIZE", "NODE_RANK": "RANK"}
    names |= {"MASTER_ADDR": "MASTER_ADDR", "MASTER_PORT": "MASTER_PORT"}
    return {f"PET_{name}": os.environ[ours] for name, ours in names.items()}


def _script_lines(command: Sequence[str]) -> list[str]:
    texts = (read_tail(word, 1 << 20) for word in command if word.endswith((".sh", ".bash")))
    lines = (line.strip() for text in texts for line in text.splitlines())
    return [line for line in lines if not line.startswith("#")]
