import gridlib

from lab import programs

main = gridlib.function_main(programs.saving)


def explorer(launcher):
    launcher(out="y")
    launcher(out="{folder}")
