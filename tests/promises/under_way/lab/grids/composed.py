from ..train import composed as main


def explorer(launcher):
    launcher(width=16)
    launcher({"optim.lr": 1})
