from gridlib import Explorer

@Explorer
def explorer(launcher):
    launcher(x=5)
