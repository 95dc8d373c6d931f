import gridlib

from lab import programs

main = gridlib.hydra_main("config", ".", version_base="1.3")(programs.kernel)


def explorer(launcher):
    launcher({"n": 2, "+hydra.job.env_set.KERNEL": "a"})
    launcher({"n": 2, "+hydra.job.env_set.KERNEL": "b"})
