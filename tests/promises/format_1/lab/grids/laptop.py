from gridlib import Explorer

@Explorer
def explorer(launcher):
    launcher(x=1)
    launcher(x=4)
