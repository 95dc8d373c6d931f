import gridlib

from lab import programs

main = gridlib.function_main(programs.nested)


def explorer(launcher):
    launcher(seed=1)
    launcher({"net.hidden": 7})
    launcher({"net.width": 128})
    launcher(ema={"decay": 0.5})
