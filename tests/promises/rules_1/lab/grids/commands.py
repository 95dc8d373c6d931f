import gridlib

from lab import programs

main = gridlib.argparse_main(programs.parser)(programs.fit)


def explorer(launcher):
    launcher("fit")
    launcher("fit", "--depth=3")
